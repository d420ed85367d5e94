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
from eigenserve.http.api import docs, handlers, pages, reply_schemas, schemas
from eigenserve.http.api.exposition import Exposition
from eigenserve.http.api.openapi import BINARY, describe, errors, json_body, rows_body
from eigenserve.http.api.served import Served
from eigenserve.http.api.service import CALL, Call, Service
from eigenserve.http.api.v2 import inference
from eigenserve.http.errors import Refusal, error_reply
from eigenserve.http.messages import Reply, to_json
from eigenserve.http.settings import SOLE

Name = Annotated[str, Path(description="The model's name. A single bundle answers to any.")]
Version = Annotated[str, Path(description="1, or the model's id to be sure of which one answers.")]

PAGES: dict[str, Callable[[], Reply]] = {"/": pages.page_reply, "/docs": docs.page}
"""These hold no data, and ask for the key themselves."""

_OK = to_json({"status": "ok"})
_GUIDE = """\
Each reply has one entry for each row of `inputs`, in order. The examples are made-up rows in the model's own columns.

A server of a folder of bundles has each one's routes under `/models/NAME`. In place of JSON, rows may be sent as
`application/x-npy`, with the options in the query string.

Where the server has a key, send `Authorization: Bearer KEY`. Any body may be sent with `Content-Encoding: gzip`.
"""
_REFUSED_BODIES = 400, 408, 413, 415, 422, 429, 503
_OPEN: dict[str, Any] = {"security": []}
native = APIRouter(responses=errors(reply_schemas.ErrorReply, 401, 403, 404))
v2 = APIRouter(
    prefix="/v2", tags=["Open Inference Protocol"], responses=errors(inference.InferenceError, 401, 403, 404)
)


def _service(raw: RawRequest) -> Service:
    service: Service = raw.app.state.service
    return service


def _call(raw: RawRequest) -> Call:
    call: Call = raw.scope[CALL]
    return call


def _served(raw: RawRequest) -> Served:
    return _service(raw).find(_call(raw).name)


async def _answer(raw: RawRequest, handler: handlers.Handler, served: Served | None = None) -> Response:
    service = _service(raw)
    return _respond(await service.answer(partial(handler, service, served or _served(raw)), _call(raw)))


def _respond(reply: Reply) -> Response:
    headers = {name.decode(): value.decode() for name, value in [*reply.headers, (b"content-type", reply.media_type)]}
    return Response(reply.body, reply.status, headers)


def _post(request: type[BaseModel], reply: Any, query: type[BaseModel] | None = None) -> dict[str, Any]:
    responses = errors(reply_schemas.ErrorReply, *_REFUSED_BODIES)
    return {"response_model": reply, "responses": responses, "openapi_extra": rows_body(request, query)}


_EMBED = _post(schemas.EmbedRequest, reply_schemas.EmbedReply, schemas.EmbedQuery)
_EMBED["responses"][200] = {"content": {"application/x-npy": BINARY}}
_COMPARE = _post(schemas.CompareRequest, reply_schemas.CompareReply | reply_schemas.AgainstReply)
_INFER: dict[str, Any] = {
    "response_model": inference.InferReply,
    "responses": errors(inference.InferenceError, *_REFUSED_BODIES),
    "openapi_extra": json_body(inference.InferRequest),
}
_INFER["responses"][200] = {"content": {"application/octet-stream": BINARY}}


@native.post("/embed", tags=["Embedding"], **_EMBED)
async def embed(raw: RawRequest) -> Response:
    """Coordinates for each row, with its engine, expected error, p-value and outlier flag.

    Send `Accept: application/x-npy` for a binary reply, which names the model in `X-Eigenserve-Model`.
    """
    return await _answer(raw, handlers.embed)


@native.post("/predict", tags=["Embedding"], **_post(schemas.PredictRequest, reply_schemas.PredictReply))
async def predict(raw: RawRequest) -> Response:
    """Each row's class with its probabilities, or its measurement with an interval, if the model has labels."""
    return await _answer(raw, handlers.predict)


@native.post("/compare", tags=["Embedding"], **_COMPARE)
async def compare(raw: RawRequest) -> Response:
    """The network and Nyström on the same rows: how far apart they are, and how fast.

    With `against`, this model and another: how far the rows move, and which labels, clusters and flags change.
    """
    return await _answer(raw, handlers.compare)


@native.post("/similarity", tags=["Embedding"], **_post(schemas.SimilarityRequest, reply_schemas.SimilarityReply))
async def similarity(raw: RawRequest) -> Response:
    """Distances or cosines between two sets of rows, in the embedding. A .npy body holds `a` and then `b`."""
    return await _answer(raw, handlers.similarity)


@native.post("/neighbors", tags=["Embedding"], **_post(schemas.NeighborsRequest, reply_schemas.NeighborsReply))
async def neighbors(raw: RawRequest) -> Response:
    """The nearest training rows, each row's label as in `/predict`, and its place on the map and cluster."""
    return await _answer(raw, handlers.neighbors)


@native.post("/explain", tags=["Explaining"], **_post(schemas.ExplainRequest, reply_schemas.ExplainReply))
async def explain(raw: RawRequest) -> Response:
    """The columns that make each row unusual, in their own units, and its nearest training rows."""
    return await _answer(raw, handlers.explain)


@native.post("/inverse", tags=["Explaining"], **_post(schemas.InverseRequest, reply_schemas.InverseReply))
async def inverse(raw: RawRequest) -> Response:
    """The typical row at each place on the map, or in the embedding."""
    return await _answer(raw, handlers.inverse)


@native.get(
    "/clusters",
    tags=["Explaining"],
    response_model=reply_schemas.ClustersReply,
    responses=errors(reply_schemas.ErrorReply, 422),
)
async def clusters(raw: RawRequest) -> Response:
    """Each cluster's size, labels and typical rows, and the columns that set it apart."""
    return await _answer(raw, handlers.clusters)


@native.get("/info", tags=["Operations"], response_model=reply_schemas.InfoReply)
async def info(raw: RawRequest) -> Response:
    """The model's dimensions, columns, settings and measured fidelity, and the server's limits."""
    return _respond(handlers.info(_service(raw), _served(raw)))


@native.get("/models", tags=["Operations"], response_model=reply_schemas.ModelsReply)
async def models(raw: RawRequest) -> Response:
    """The models that are being served."""
    return _respond(handlers.listing(_service(raw), _call(raw).name))


@native.get("/health/live", tags=["Operations"], response_model=reply_schemas.Health, openapi_extra=_OPEN)
@native.get("/health/ready", tags=["Operations"], response_model=reply_schemas.Health, openapi_extra=_OPEN)
async def health() -> Response:
    """The server answers only once its models are loaded, verified and warm."""
    return _respond(Reply(_OK))


@native.get("/metrics", tags=["Operations"], response_class=PlainTextResponse)
async def prometheus(raw: RawRequest) -> Response:
    """Prometheus metrics, over all workers."""
    text = Exposition(_service(raw).metrics.table, named=not _service(raw).sole_name).text()
    return _respond(Reply(text, media_type=b"text/plain; version=0.0.4; charset=utf-8"))


@native.get("/", tags=["Pages"], response_class=HTMLResponse)
@native.get("/docs", tags=["Pages"], response_class=HTMLResponse)
async def page(raw: RawRequest) -> Response:
    """The explorer at `/`, and this description at `/docs`."""
    return _respond(PAGES[raw.scope["path"]]())


@native.get("/openapi.json", include_in_schema=False)
async def description(raw: RawRequest) -> Response:
    service, call, document = _service(raw), _call(raw), raw.app.openapi()
    if not (service.sole_name or call.name):
        return _respond(Reply(to_json(document)))
    return _respond(await service.in_thread(partial(docs.with_examples, document, _served(raw).model, call.name), call))


@native.api_route("/explorer/{part}", methods=["GET", "POST"], include_in_schema=False)
async def explorer_data(raw: RawRequest, part: str) -> Response:
    if (reply := pages.DATA.get((raw.method, part))) is None:
        raise HTTPException(404)
    service, call = _service(raw), _call(raw)
    return _respond(await service.in_thread(partial(reply, _served(raw), call.request), call))


@v2.get("")
async def server_metadata() -> dict[str, str | list[str]]:
    return {"name": "eigenserve", "version": version("eigenserve"), "extensions": ["binary_tensor_data"]}


@v2.get("/health/live", openapi_extra=_OPEN)
async def server_live() -> dict[str, bool]:
    return {"live": True}


@v2.get("/health/ready", openapi_extra=_OPEN)
async def server_ready() -> dict[str, bool]:
    return {"ready": True}


def _versioned(raw: RawRequest, name: str, wanted: str = "1") -> Served:
    _call(raw).name = SOLE if _service(raw).sole_name else name
    served = _served(raw)
    if wanted not in ("1", served.model.id):
        raise Refusal("not_found", f"the model's version is {served.model.id}")
    return served


@v2.get("/models/{name}", response_model=inference.ModelMetadata)
async def model_metadata(raw: RawRequest, name: Name) -> Response:
    return _respond(inference.metadata(_versioned(raw, name).model, name))


@v2.get("/models/{name}/versions/{version}", response_model=inference.ModelMetadata)
async def version_metadata(raw: RawRequest, name: Name, version: Version) -> Response:
    return _respond(inference.metadata(_versioned(raw, name, version).model, name))


@v2.get("/models/{name}/ready")
async def model_ready(raw: RawRequest, name: Name) -> dict[str, str | bool]:
    return await version_ready(raw, name, "1")


@v2.get("/models/{name}/versions/{version}/ready")
async def version_ready(raw: RawRequest, name: Name, version: Version) -> dict[str, str | bool]:
    _versioned(raw, name, version)
    return {"name": name, "ready": True}


@v2.post("/models/{name}/infer", **_INFER)
async def model_infer(raw: RawRequest, name: Name) -> Response:
    """As `/embed` and `/predict`, for one tensor of rows, or one for each column. The options go in `parameters`."""
    return await _answer(raw, partial(inference.infer, name), _versioned(raw, name))


@v2.post("/models/{name}/versions/{version}/infer", **_INFER)
async def version_infer(raw: RawRequest, name: Name, version: Version) -> Response:
    return await _answer(raw, partial(inference.infer, name), _versioned(raw, name, version))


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
