"""`/docs`: Swagger UI from an installed package, with examples that the loaded model accepts."""

from copy import deepcopy
from importlib.resources import files
from typing import Any

from starlette.staticfiles import StaticFiles

from eigenserve.http.api.v2.inputs import described_inputs
from eigenserve.http.messages import Reply, to_json
from eigenserve.model import Model
from eigenserve.web.examples import example_rows

_POLICY = b"default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'"


def assets() -> StaticFiles:
    return StaticFiles(packages=[(__package__, "swagger"), ("fastapi_offline", "static")])


def page() -> Reply:
    html = files(__package__).joinpath("swagger", "index.html").read_bytes()
    return Reply(html, media_type=b"text/html; charset=utf-8", headers=[(b"content-security-policy", _POLICY)])


def with_examples(document: dict[str, Any], model: Model, name: str) -> Reply:
    """The OpenAPI document, with made-up rows in the model's own columns as each request's example."""
    first, second = (_named(row, model) for row in example_rows(model, 2))
    examples: dict[str, Any] = {
        "EmbedRequest": {"inputs": [first]},
        "PredictRequest": {"inputs": [first]},
        "ExplainRequest": {"inputs": [first]},
        "InverseRequest": {"places": [[0] * 2]}
        if model.map is not None
        else {"places": [[0] * model.dim], "space": "embedding"},
        "CompareRequest": {"inputs": [first]},
        "NeighborsRequest": {"inputs": [first], "k": min(3, model.manifest.rows)},
        "SimilarityRequest": {"a": [first], "b": [second]},
    }
    if model.reference.has_columns and not model.schema.categories:
        values = [first.get(column, 0) for column in model.columns] if model.columns else first
        tensor = {"name": "rows", "shape": [1, model.width], "datatype": "FP64", "data": values}
        examples["InferRequest"] = {"inputs": [tensor]}
    elif model.reference.has_columns and model.columns:
        tensors = [each | {"shape": [1], "data": [first.get(each["name"])]} for each in described_inputs(model)]
        examples["InferRequest"] = {"inputs": tensors}
    document = deepcopy(document)
    for schema, example in examples.items():
        document["components"]["schemas"][schema]["examples"] = [example]
    for operation in (operation for path in document["paths"].values() for operation in path.values()):
        for parameter in operation.get("parameters", ()):
            if name and parameter["name"] == "name":
                parameter["example"] = name
    return Reply(to_json(document))


def _named(row: Any, model: Model) -> Any:
    return dict(zip(model.columns, row, strict=True)) if model.columns and isinstance(row, list) else row
