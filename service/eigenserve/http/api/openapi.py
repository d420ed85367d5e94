"""Describing bodies that the routes read themselves, so that FastAPI's OpenAPI document is complete."""

from typing import Any

from pydantic import BaseModel

from eigenserve.http.api.schemas import array_fields

BINARY = {"schema": {"type": "string", "format": "binary"}}

_REFERENCE = "#/components/schemas/{model}"
_MEANINGS = {
    400: "`malformed`: the body is not JSON, or is badly compressed.",
    401: "`unauthorized`: the key is missing or wrong.",
    403: "`forbidden_host`: a server with no key answers only to localhost.",
    404: "`not_found`: there is no such model or version.",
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


def rows_body(request: type[BaseModel], query: type[BaseModel] | None) -> dict[str, Any]:
    """JSON, or .npy. With no `query` that always holds, the options are in the query string only beside .npy."""
    body, note = json_body(request), "" if query else "Only with a .npy body. "
    body["requestBody"]["content"]["application/x-npy"] = BINARY
    parameters = []
    for name, schema in (query or request).model_json_schema()["properties"].items():
        if name not in array_fields(request):
            if not query:
                del schema["default"]  # Swagger UI would send it beside JSON too
            description = note + schema.pop("description")
            parameters.append({"name": name, "in": "query", "description": description, "schema": schema})
    return body | {"parameters": parameters}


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
    named = {"url": "/models/{model}", "description": "One of a folder's", "variables": {"model": {"default": "NAME"}}}
    return document | {
        "security": [{}, {"key": []}],
        "servers": [{"url": "/", "description": "A single bundle"}, named],
    }
