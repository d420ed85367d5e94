"""The FastAPI application: every path, with its documentation."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Path, Response
from fastapi import Request as RawRequest
from fastapi.responses import HTMLResponse, PlainTextResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from eigenserve.errors import EigenserveError
from eigenserve.http.api import docs, open_inference, pages, reply_schemas, schemas
from eigenserve.http.api.batching import SoloWork, Work
from eigenserve.http.api.handlers import CALL, Call, Service
from eigenserve.http.api.openapi import BINARY, describe, errors, json_body, query_parameters
from eigenserve.http.api.served import Served
from eigenserve.http.errors import Refusal, error_reply
from eigenserve.http.messages import Reply, Request, to_json

Name = Annotated[str, Path(description="A server has one model, which answers to any name.")]
Version = Annotated[str, Path(description="1, or the model's id to be sure of which one answers.")]

PAGES: dict[str, Callable[[], Reply]] = {"/": pages.page_reply, "/docs": docs.page}
"""These hold no data, and ask for the key themselves."""

_OK = to_json({"status": "ok"})
_GUIDE = """\
Each reply has one entry for each row of `inputs`, in order. The examples are made-up rows in the model's own columns.

Where the server has a key, send `Authorization: Bearer KEY`. Any body may be sent with `Content-Encoding: gzip`.
"""
_OPEN: dict[str, Any] = {"security": []}
native = APIRouter(responses=errors(reply_schemas.ErrorReply, 401, 403))
v2 = APIRouter(
    prefix="/v2", tags=["Open Inference Protocol"], responses=errors(open_inference.InferenceError, 401, 403, 404)
)


def _service(raw: RawRequest) -> Service:
    service: Service = raw.app.state.service
    return service


def _call(raw: RawRequest) -> Call:
    call: Call = raw.scope[CALL]
    return call


async def _answer(raw: RawRequest, handler: Callable[[Service, Request], Work | SoloWork]) -> Response:
    service = _service(raw)
    return _respond(await service.answer(partial(handler, service), _call(raw)))


def _respond(reply: Reply) -> Response:
    headers = {name.decode(): value.decode() for name, value in [*reply.headers, (b"content-type", reply.media_type)]}
    return Response(reply.body, reply.status, headers)


def _post(
    request: type[BaseModel], reply: type[BaseModel], error: type[BaseModel] = reply_schemas.ErrorReply
) -> dict[str, Any]:
    responses = errors(error, 400, 408, 413, 415, 422, 429, 503)
    return {"response_model": reply, "responses": responses, "openapi_extra": json_body(request)}


_EMBED = _post(schemas.EmbedRequest, reply_schemas.EmbedReply)
_EMBED["responses"][200] = {"content": {"application/x-npy": BINARY}}
_EMBED["openapi_extra"]["requestBody"]["content"]["application/x-npy"] = BINARY
_EMBED["openapi_extra"]["parameters"] = query_parameters(schemas.EmbedQuery)
_INFER = _post(open_inference.InferRequest, open_inference.InferReply, open_inference.InferenceError)
_INFER["responses"][200] = {"content": {"application/octet-stream": BINARY}}


@native.post("/embed", tags=["Embedding"], **_EMBED)
async def embed(raw: RawRequest) -> Response:
    """Coordinates for each row, with its engine, expected error, p-value and outlier flag.

    Send `Content-Type: application/x-npy` for a binary body, with the options in the query string, and
    `Accept: application/x-npy` for a binary reply, which names the model in `X-Eigenserve-Model`.
    """
    return await _answer(raw, Service.embed)


@native.post("/predict", tags=["Embedding"], **_post(schemas.PredictRequest, reply_schemas.PredictReply))
async def predict(raw: RawRequest) -> Response:
    """Each row's class with its probabilities, or its measurement with an interval, if the model has labels."""
    return await _answer(raw, Service.predict)


@native.post("/compare", tags=["Embedding"], **_post(schemas.CompareRequest, reply_schemas.CompareReply))
async def compare(raw: RawRequest) -> Response:
    """The network and Nyström on the same rows: how far apart they are, and how fast."""
    return await _answer(raw, Service.compare)


@native.post("/similarity", tags=["Embedding"], **_post(schemas.SimilarityRequest, reply_schemas.SimilarityReply))
async def similarity(raw: RawRequest) -> Response:
    """Distances or cosines between two sets of rows, in the embedding."""
    return await _answer(raw, Service.similarity)


@native.post("/neighbors", tags=["Embedding"], **_post(schemas.NeighborsRequest, reply_schemas.NeighborsReply))
async def neighbors(raw: RawRequest) -> Response:
    """The nearest training rows, each row's label as in `/predict`, and its place on the map and cluster."""
    return await _answer(raw, Service.neighbors)


@native.post("/explain", tags=["Explaining"], **_post(schemas.ExplainRequest, reply_schemas.ExplainReply))
async def explain(raw: RawRequest) -> Response:
    """The columns that make each row unusual, in their own units, and its nearest training rows."""
    return await _answer(raw, Service.explain)


@native.post("/inverse", tags=["Explaining"], **_post(schemas.InverseRequest, reply_schemas.InverseReply))
async def inverse(raw: RawRequest) -> Response:
    """The typical row at each place on the map, or in the embedding."""
    return await _answer(raw, Service.inverse)


@native.get(
    "/clusters",
    tags=["Explaining"],
    response_model=reply_schemas.ClustersReply,
    responses=errors(reply_schemas.ErrorReply, 422),
)
async def clusters(raw: RawRequest) -> Response:
    """Each cluster's size, labels and typical rows, and the columns that set it apart."""
    return await _answer(raw, Service.clusters)


@native.get("/info", tags=["Operations"], response_model=reply_schemas.InfoReply)
async def info(raw: RawRequest) -> Response:
    """The model's dimensions, columns, settings and measured fidelity, and the server's limits."""
    return _respond(_service(raw).info())


@native.get("/health/live", tags=["Operations"], response_model=reply_schemas.Health, openapi_extra=_OPEN)
@native.get("/health/ready", tags=["Operations"], response_model=reply_schemas.Health, openapi_extra=_OPEN)
async def health() -> Response:
    """The server answers only once its model is loaded, verified and warm."""
    return _respond(Reply(_OK))


@native.get("/metrics", tags=["Operations"], response_class=PlainTextResponse)
async def prometheus(raw: RawRequest) -> Response:
    """Prometheus metrics, over all workers."""
    return _respond(Reply(_service(raw).metrics.exposition(), media_type=b"text/plain; version=0.0.4; charset=utf-8"))


@native.get("/", tags=["Pages"], response_class=HTMLResponse)
@native.get("/docs", tags=["Pages"], response_class=HTMLResponse)
async def page(raw: RawRequest) -> Response:
    """The explorer at `/`, and this description at `/docs`."""
    return _respond(PAGES[raw.scope["path"]]())


@native.get("/openapi.json", include_in_schema=False)
async def description(raw: RawRequest) -> Response:
    service = _service(raw)
    return _respond(await service.in_thread(partial(docs.with_examples, raw.app.openapi(), service.model), _call(raw)))


@native.api_route("/explorer/{part}", methods=["GET", "POST"], include_in_schema=False)
async def explorer_data(raw: RawRequest, part: str) -> Response:
    if (reply := pages.DATA.get((raw.method, part))) is None:
        raise HTTPException(404)
    service, call = _service(raw), _call(raw)
    return _respond(await service.in_thread(partial(reply, service.model, call.request), call))


@v2.get("")
async def server_metadata() -> dict[str, str | list[str]]:
    return {"name": "eigenserve", "version": version("eigenserve"), "extensions": ["binary_tensor_data"]}


@v2.get("/health/live", openapi_extra=_OPEN)
async def server_live() -> dict[str, bool]:
    return {"live": True}


@v2.get("/health/ready", openapi_extra=_OPEN)
async def server_ready() -> dict[str, bool]:
    return {"ready": True}


def _versioned(raw: RawRequest, wanted: str) -> Served:
    served = _service(raw).served
    if wanted not in ("1", served.model.id):
        raise Refusal("not_found", f"the model's version is {served.model.id}")
    return served


@v2.get("/models/{name}", response_model=open_inference.ModelMetadata)
async def model_metadata(raw: RawRequest, name: Name) -> Response:
    return _respond(open_inference.metadata(_service(raw).model, name))


@v2.get("/models/{name}/versions/{version}", response_model=open_inference.ModelMetadata)
async def version_metadata(raw: RawRequest, name: Name, version: Version) -> Response:
    return _respond(open_inference.metadata(_versioned(raw, version).model, name))


@v2.get("/models/{name}/ready")
async def model_ready(name: Name) -> dict[str, str | bool]:
    return {"name": name, "ready": True}


@v2.get("/models/{name}/versions/{version}/ready")
async def version_ready(raw: RawRequest, name: Name, version: Version) -> dict[str, str | bool]:
    _versioned(raw, version)
    return await model_ready(name)


@v2.post("/models/{name}/infer", **_INFER)
async def model_infer(raw: RawRequest, name: Name) -> Response:
    """As `/embed` and `/predict`, for one input tensor of any name. The options go in `parameters`."""
    return await _answer(raw, partial(open_inference.infer, _service(raw).served, name))


@v2.post("/models/{name}/versions/{version}/infer", **_INFER)
async def version_infer(raw: RawRequest, name: Name, version: Version) -> Response:
    return await _answer(raw, partial(open_inference.infer, _versioned(raw, version), name))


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


def create_app(service: Service | None = None, **options: Any) -> FastAPI:
    """The routes, which need a `Gateway` in front. With no `service`, they can only be described."""
    app = Application(
        title="eigenserve",
        version=version("eigenserve"),
        summary="Places new rows in a fitted graph embedding, with an error bar on each.",
        description=_GUIDE,
        openapi_url=None,  # which also turns off FastAPI's own pages, whose scripts come from a CDN
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys((HTTPException, Refusal, EigenserveError), _refuse),
        **options,
    )
    app.state.service = service
    app.include_router(native)
    app.include_router(v2)
    app.mount("/docs/assets", docs.assets())
    return app
