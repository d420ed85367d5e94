"""What the routes do: each decodes a request for one model, and returns the work."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any
from urllib.parse import quote

from eigenserve.errors import InputError, naming
from eigenserve.http.api import codec, replies
from eigenserve.http.api.batching import Rows, SoloWork, Work
from eigenserve.http.api.replies import BatchAnswer
from eigenserve.http.api.schemas import (
    CompareRequest,
    EmbedOptions,
    EmbedRequest,
    ExplainRequest,
    InverseRequest,
    NeighborsRequest,
    PredictRequest,
    SimilarityRequest,
)
from eigenserve.http.api.served import Served, is_light
from eigenserve.http.api.service import Service
from eigenserve.http.messages import NPY, Reply, Request, prefers_npy, to_json
from eigenserve.http.settings import SOLE, Limits
from eigenserve.model import Model

Handler = Callable[[Service, Served, Request], Work | SoloWork]


def embed(service: Service, served: Served, request: Request) -> Work:
    query, limits, encode = codec.embed_query(request.query), service.limits, BatchAnswer.json
    if prefers_npy(request.headers.get(b"accept", b"")):
        encode = BatchAnswer.structured_npy if query.fields == "all" else BatchAnswer.npy
    if request.media_type == NPY:
        return embedding(limits, served, codec.parse_npy(request.body)[0], query, encode)
    fields = codec.parse_object(request.body, EmbedRequest, limits)
    if len(fields) == 1 and "inputs" in fields:  # no option to validate
        return embedding(limits, served, codec.as_rows(fields["inputs"]), query, encode)
    asked = codec.validated(fields, EmbedRequest)
    options = codec.query_under(asked, query) if request.query else asked
    return embedding(limits, served, codec.as_rows(asked.inputs), options, encode)


def embedding(
    limits: Limits, served: Served, rows: Rows, options: EmbedOptions, encode: Callable[[BatchAnswer, slice], Reply]
) -> Work:
    """The work of `/embed`, and of its twin under `/v2`."""
    cells = codec.limit_size(rows, served.model, limits)
    arguments = options.fill_missing, options.engine, options.max_error, options.false_alarms
    return Work(served.embed, rows, arguments, encode, is_light(len(rows), served.searched_share(options), cells))


def predict(service: Service, served: Served, request: Request) -> Work:
    asked = codec.parsed(request, PredictRequest, service.limits)
    rows, arguments = codec.as_rows(asked.inputs), (asked.fill_missing, asked.coverage, asked.false_alarms)
    return Work(served.predict, rows, arguments, BatchAnswer.json, predicts_lightly(service.limits, served.model, rows))


def predicts_lightly(limits: Limits, model: Model, rows: Rows, every_class: bool = True) -> bool:
    """It refuses a model that has no labels, and a reply that would be too large."""
    model.require_labels()
    cells, probabilities = codec.limit_size(rows, model, limits), len(rows) * model.catalog.classes
    if every_class:
        _limit_cells("rows × classes", probabilities, limits)
    return is_light(len(rows), 1, cells + probabilities)


def neighbors(service: Service, served: Served, request: Request) -> Work:
    asked = codec.parsed(request, NeighborsRequest, limits := service.limits)
    if asked.k > limits.max_k:
        raise InputError(f"k may be at most {limits.max_k}")
    rows = codec.as_rows(asked.inputs)
    cells = codec.limit_size(rows, served.model, limits) + _limit_cells("rows × k", len(rows) * asked.k, limits)
    light = is_light(len(rows), 1, cells + len(rows) * served.model.catalog.classes) and asked.space in served.indexed
    arguments = asked.fill_missing, asked.k, asked.space, asked.false_alarms
    return Work(served.neighbors, rows, arguments, BatchAnswer.json, light)


def explain(service: Service, served: Served, request: Request) -> Work:
    asked = codec.parsed(request, ExplainRequest, service.limits)
    cells = codec.limit_size(rows := codec.as_rows(asked.inputs), served.model, service.limits)
    light = served.has_explained and is_light(len(rows), 2, cells)
    return Work(served.explain, rows, (asked.fill_missing, asked.false_alarms), BatchAnswer.json, light)


def inverse(service: Service, served: Served, request: Request) -> SoloWork:
    model, asked = served.model, codec.parsed(request, InverseRequest, service.limits)
    codec.limit_rows(len(places := codec.as_rows(asked.places)), service.limits)
    _limit_cells("places × columns", len(places) * model.width, service.limits)
    return SoloWork(lambda: replies.whole(model, {"rows": model.inverse(places, asked.space).records()}), False)


def clusters(service: Service, served: Served, request: Request) -> SoloWork:
    return SoloWork(lambda: served.clusters, False)


def compare(service: Service, served: Served, request: Request) -> SoloWork:
    asked = codec.parsed(request, CompareRequest, service.limits)
    rows, options = codec.as_rows(asked.inputs), (asked.fill_missing, asked.false_alarms)
    cells = codec.limit_size(rows, served.model, service.limits)
    if asked.against is None:
        return SoloWork(lambda: served.compare(rows, *options), is_light(len(rows), 1, cells))
    old = service.find(asked.against)
    cells += codec.limit_size(rows, old.model, service.limits)
    return SoloWork(lambda: served.against(old, rows, *options), is_light(2 * len(rows), 1, cells))


def similarity(service: Service, served: Served, request: Request) -> SoloWork:
    asked = codec.parsed(request, SimilarityRequest, limits := service.limits)
    with naming("a"):
        a = codec.as_rows(asked.a)
    with naming("b"):
        b = codec.as_rows(asked.b)
    cells = sum(codec.limit_size(rows, served.model, limits) for rows in (a, b))
    light = is_light(len(a) + len(b), 1, cells + _limit_cells("a × b", len(a) * len(b), limits))
    return SoloWork(lambda: served.similarity(a, b, asked.metric, asked.fill_missing), light)


def info(service: Service, served: Served) -> Reply:
    return Reply(to_json({**served.model.info(), "limits": asdict(service.limits)}))


def listing(service: Service, asked_under: str) -> Reply:
    """Each `path` is relative to this request's own, so it holds behind a proxy too."""

    def entry(name: str, model: Model) -> dict[str, Any]:
        path = f"{'models' if asked_under == SOLE else '..'}/{quote(name, safe='')}/"
        sizes = {"rows": model.manifest.rows, "width": model.width, "dim": model.dim}
        return {"name": name, "path": path, "model": model.id, **sizes, "degraded": model.degraded}

    models = [entry(service.sole_name or name, service.models[name].model) for name in sorted(service.models)]
    return Reply(to_json({"models": models, "current": asked_under or service.sole_name}))


def _limit_cells(name: str, cells: int, limits: Limits) -> int:
    if cells > limits.max_cells:
        raise InputError(f"{name} is {cells}, and may be at most {limits.max_cells}; send fewer rows at once")
    return cells
