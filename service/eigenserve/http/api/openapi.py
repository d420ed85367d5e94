"""Describing bodies that the routes read themselves, so that FastAPI's OpenAPI document is complete."""

from typing import Any

from pydantic import BaseModel

BINARY = {"schema": {"type": "string", "format": "binary"}}

_REFERENCE = "#/components/schemas/{model}"
_MEANINGS = {
    400: "`malformed`: the body is not JSON, or is badly compressed.",
    401: "`unauthorized`: the key is missing or wrong.",
    403: "`forbidden_host`: a server with no key answers only to localhost.",
    404: "`not_found`: there is no such version.",
    408: "`too_slow`: the upload stalled.",
    413: "`too_large`: too many bytes or rows; `/info` gives the limits.",
    415: "`unsupported_encoding`: Content-Encoding is not gzip, deflate or identity.",
    422: "`invalid_input`: a bad value, column or option, which the message names.",
    429: "`overloaded`: try again after Retry-After.",
    503: "`engine_unavailable`: the network is needed, and this model has none.",
}


def json_body(request: type[BaseModel]) -> dict[str, Any]:
    content = {"schema": request.model_json_schema(ref_template=_REFERENCE)}
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


def query_parameters(options: type[BaseModel]) -> list[dict[str, Any]]:
    properties = options.model_json_schema()["properties"]
    return [
        {"name": name, "in": "query", "description": schema.pop("description"), "schema": schema}
        for name, schema in properties.items()
    ]


def errors(shape: type[BaseModel], *statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {"application/json": {"schema": shape.model_json_schema(ref_template=_REFERENCE)}}
    return {code: {"description": _MEANINGS[code], "content": content} for code in statuses}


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
