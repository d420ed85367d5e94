"""Describing bodies that the routes read themselves, so that FastAPI's OpenAPI document is complete."""

from http import HTTPStatus
from typing import Any

from pydantic import BaseModel

BINARY = {"schema": {"type": "string", "format": "binary"}}

_REFERENCE = "#/components/schemas/{model}"


def json_body(request: type[BaseModel]) -> dict[str, Any]:
    content = {"schema": request.model_json_schema(ref_template=_REFERENCE)}
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


def query_parameters(options: type[BaseModel]) -> list[dict[str, Any]]:
    properties = options.model_json_schema()["properties"]
    return [{"name": name, "in": "query", "schema": schema} for name, schema in properties.items()]


def errors(shape: type[BaseModel], *statuses: int) -> dict[int | str, dict[str, Any]]:
    # Python has renamed some statuses between versions, and the document must not depend on which one runs.
    names = {413: "Content Too Large", 422: "Unprocessable Content"}
    content = {"application/json": {"schema": shape.model_json_schema(ref_template=_REFERENCE)}}
    return {code: {"description": names.get(code, HTTPStatus(code).phrase), "content": content} for code in statuses}


def describe(document: dict[str, Any]) -> dict[str, Any]:
    """Move the inline schemas to the components, and add the optional key."""
    components = document["components"]
    for operation in (operation for path in document["paths"].values() for operation in path.values()):
        if "requestBody" not in operation:  # FastAPI adds its own 422 to any route with a parameter
            operation["responses"].pop("422", None)
        for part in (operation.get("requestBody", {}), *operation["responses"].values()):
            content = part.get("content", {}).get("application/json", {})
            if "properties" in (schema := content.get("schema", {})):
                components["schemas"] |= schema.pop("$defs", {}) | {schema["title"]: schema}
                content["schema"] = {"$ref": _REFERENCE.format(model=schema["title"])}
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    components["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "Needed where EIGENSERVE_API_KEY is set."}
    }
    return document | {"security": [{}, {"key": []}]}
