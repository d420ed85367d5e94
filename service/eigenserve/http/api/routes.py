"""The FastAPI application: every path, with its documentation."""

from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Path, Response
from fastapi import Request as RawRequest
from fastapi.responses import HTMLResponse, PlainTextResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from eigenserve.errors import EigenserveError
from eigenserve.http import metrics
from eigenserve.http.api import open_inference, pages, schemas
from eigenserve.http.api.handlers import Service
from eigenserve.http.api.openapi import BINARY, describe, errors, json_body, query_parameters
from eigenserve.http.errors import Refusal, error_reply
from eigenserve.http.messages import Reply, Request, to_json
from eigenserve.model import Model


async def _service(raw: RawRequest) -> Service:
    service: Service = raw.app.state.service
    return service


async def _request(raw: RawRequest) -> Request:
    request: Request = raw.scope["eigenserve.request"]
    return request


TheService = Annotated[Service, Depends(_service)]
TheRequest = Annotated[Request, Depends(_request)]
Name = Annotated[str, Path(description="A server has one model, which answers to any name.")]
Version = Annotated[str, Path(description="1, or the model's id to be sure of which one answers.")]

_OK = to_json({"status": "ok"})
_OPEN: dict[str, Any] = {"security": []}
native = APIRouter(responses=errors(schemas.ErrorReply, 401, 403))
v2 = APIRouter(
    prefix="/v2", tags=["Open Inference Protocol"], responses=errors(open_inference.InferenceError, 401, 403, 404)
)


def _respond(reply: Reply) -> Response:
    headers = {name.decode(): value.decode() for name, value in [*reply.headers, (b"content-type", reply.media_type)]}
    return Response(reply.body, reply.status, headers)


def _post(
    request: type[BaseModel], reply: type[BaseModel], error: type[BaseModel] = schemas.ErrorReply
) -> dict[str, Any]:
    responses = errors(error, 400, 408, 413, 415, 422, 429, 503)
    return {"response_model": reply, "responses": responses, "openapi_extra": json_body(request)}


_EMBED = _post(schemas.EmbedRequest, schemas.EmbedReply)
_EMBED["responses"][200] = {"content": {"application/x-npy": BINARY}}
_EMBED["openapi_extra"]["requestBody"]["content"]["application/x-npy"] = BINARY
_EMBED["openapi_extra"]["parameters"] = query_parameters(schemas.EmbedQuery)
_INFER = _post(open_inference.InferRequest, open_inference.InferReply, open_inference.InferenceError)
_INFER["responses"][200] = {"content": {"application/octet-stream": BINARY}}


@native.post("/embed", tags=["Embedding"], **_EMBED)
async def embed(service: TheService, request: TheRequest) -> Response:
    """Coordinates for each row, with its engine, expected error and outlier flag.

    Send `Content-Type: application/x-npy` for a binary body, with the options in the query string, and
    `Accept: application/x-npy` for a binary reply, which names the model in `X-Eigenserve-Model`.
    """
    return _respond(await service.embed(request))


@native.post("/compare", tags=["Embedding"], **_post(schemas.CompareRequest, schemas.CompareReply))
async def compare(service: TheService, request: TheRequest) -> Response:
    """The network and Nyström on the same rows: how far apart they are, and how fast."""
    return _respond(await service.batcher.off_loop(service.compare, request))


@native.post("/similarity", tags=["Embedding"], **_post(schemas.SimilarityRequest, schemas.SimilarityReply))
async def similarity(service: TheService, request: TheRequest) -> Response:
    """Distances or cosines between two sets of rows, in the embedding."""
    return _respond(await service.batcher.off_loop(service.similarity, request))


@native.post("/neighbors", tags=["Embedding"], **_post(schemas.NeighborsRequest, schemas.NeighborsReply))
async def neighbors(service: TheService, request: TheRequest) -> Response:
    """The nearest training rows and, where those have labels, their vote."""
    return _respond(await service.batcher.off_loop(service.neighbors, request))


@native.get("/info", tags=["Operations"], response_model=schemas.InfoReply)
async def info(service: TheService) -> Response:
    """The model's dimensions, columns, settings and measured fidelity, and the server's limits."""
    return _respond(service.info())


@native.get("/health/live", tags=["Operations"], response_model=schemas.Health, openapi_extra=_OPEN)
@native.get("/health/ready", tags=["Operations"], response_model=schemas.Health, openapi_extra=_OPEN)
async def health() -> Response:
    """The server answers only once its model is loaded, verified and warm."""
    return _respond(Reply(_OK))


@native.get("/metrics", tags=["Operations"], response_class=PlainTextResponse)
async def prometheus() -> Response:
    """Prometheus metrics, over all workers."""
    return _respond(Reply(metrics.exposition(), media_type=b"text/plain; version=0.0.4; charset=utf-8"))


@native.get("/", tags=["Pages"], response_class=HTMLResponse)
@native.get("/docs", tags=["Pages"], response_class=HTMLResponse)
async def page(raw: RawRequest) -> Response:
    """The explorer at `/`, and this description at `/docs`."""
    return _respond(pages.page_reply(raw.scope["path"]))


@native.get("/explorer/map", include_in_schema=False)
async def explorer_map(service: TheService) -> Response:
    return _respond(await service.batcher.off_loop(pages.map_reply, service))


@native.post("/explorer/rows", include_in_schema=False)
async def explorer_rows(service: TheService, request: TheRequest) -> Response:
    return _respond(await service.batcher.off_loop(pages.explore, service, request))


@v2.get("")
async def server_metadata() -> dict[str, str | list[str]]:
    return {"name": "eigenserve", "version": version("eigenserve"), "extensions": ["binary_tensor_data"]}


@v2.get("/health/live", openapi_extra=_OPEN)
async def server_live() -> dict[str, bool]:
    return {"live": True}


@v2.get("/health/ready", openapi_extra=_OPEN)
async def server_ready() -> dict[str, bool]:
    return {"ready": True}


def _versioned(service: Service, wanted: str) -> Model:
    model = service.model
    if wanted not in ("1", model.id):
        raise Refusal("not_found", f"the model's version is {model.id}")
    return model


@v2.get("/models/{name}", response_model=open_inference.ModelMetadata)
async def model_metadata(service: TheService, name: Name) -> Response:
    return _respond(open_inference.metadata(service.model, name))


@v2.get("/models/{name}/versions/{version}", response_model=open_inference.ModelMetadata)
async def version_metadata(service: TheService, name: Name, version: Version) -> Response:
    return _respond(open_inference.metadata(_versioned(service, version), name))


@v2.get("/models/{name}/ready")
async def model_ready(name: Name) -> dict[str, str | bool]:
    return {"name": name, "ready": True}


@v2.get("/models/{name}/versions/{version}/ready")
async def version_ready(service: TheService, name: Name, version: Version) -> dict[str, str | bool]:
    _versioned(service, version)
    return await model_ready(name)


@v2.post("/models/{name}/infer", **_INFER)
async def model_infer(service: TheService, request: TheRequest, name: Name) -> Response:
    """As `/embed`, for one input tensor of any name. `engine` and `max_error` go in `parameters`."""
    return _respond(await open_inference.infer(service, request, service.model, name))


@v2.post("/models/{name}/versions/{version}/infer", **_INFER)
async def version_infer(service: TheService, request: TheRequest, name: Name, version: Version) -> Response:
    return _respond(await open_inference.infer(service, request, _versioned(service, version), name))


async def _refuse(raw: RawRequest, error: Exception) -> Response:
    allowed = {}
    if isinstance(error, HTTPException):
        allowed = dict(error.headers or {})
        kind = "method_not_allowed" if error.status_code == 405 else "not_found"
        error = Refusal(kind, f"{error.detail.lower()}; /docs lists the routes")
    response = _respond(error_reply(error, raw.scope["path"]))
    response.headers.update(allowed)
    return response


class Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if not self.openapi_schema:
            self.openapi_schema = describe(super().openapi())
        return self.openapi_schema


def create_app(**options: Any) -> FastAPI:
    """The routes. They need `app.state.service`, and a `Gateway` in front."""
    app = Application(
        title="eigenserve",
        version=version("eigenserve"),
        summary="Places new rows in a fitted graph embedding, with an error bar on each.",
        docs_url=None,  # FastAPI's own page loads its scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys((HTTPException, Refusal, EigenserveError), _refuse),
        **options,
    )
    app.include_router(native)
    app.include_router(v2)
    return app
