"""What the routes do. Each request reads `served` once, so no reply mixes two models."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass

from eigenserve.errors import InputError, naming
from eigenserve.http.admission import Claim
from eigenserve.http.api import codec, replies
from eigenserve.http.api.batching import Batcher, Rows, SoloWork, Work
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
from eigenserve.http.api.threads import ThreadPools
from eigenserve.http.messages import NPY, SMALL_BYTES, Reply, Request, to_json
from eigenserve.http.metrics import Metrics
from eigenserve.http.settings import Limits
from eigenserve.model import Model

CALL = "eigenserve.call"
"""The key under which a route finds its `Call` in the ASGI scope."""


@dataclass(slots=True)
class Call:
    """A request as it reaches a route, with its place in the budget, and its work if that is decoded already."""

    request: Request
    hung_up: Callable[[], Awaitable[None]]  # returns once the client has gone
    claim: Claim | None
    work: Work | None


class Service:
    def __init__(self, model: Model, limits: Limits, metrics: Metrics) -> None:
        self.limits, self.metrics = limits, metrics
        self.batcher, self._threads = Batcher(), ThreadPools(model.threads)
        self.swap(model)

    @property
    def model(self) -> Model:
        return self.served.model

    def swap(self, model: Model) -> None:
        self.served = Served(model, self.metrics)

    async def answer(self, handler: Callable[[Request], Work | SoloWork], call: Call) -> Reply:
        work = call.work or (handler(call.request) if len(call.request.body) <= SMALL_BYTES else None)
        if work and work.light:
            return await self.batcher.answer(work) if isinstance(work, Work) else work.alone()
        return await self.in_thread(lambda: (work or handler(call.request)).alone(), call)

    async def in_thread(self, work: Callable[[], Reply], call: Call) -> Reply:
        if call.claim:
            call.claim.make_large()
        return await self._threads.run(work, len(call.request.body), call.hung_up())

    def embed(self, request: Request) -> Work:
        query = codec.parse_query(request.query)
        encode = BatchAnswer.json
        if NPY in request.headers.get(b"accept", b""):
            encode = BatchAnswer.structured_npy if query.fields == "all" else BatchAnswer.npy
        if request.media_type == NPY:
            return self.embedding(self.served, codec.parse_npy(request.body), query, encode)
        fields = codec.parse_object(request.body, EmbedRequest, self.limits)
        if len(fields) == 1 and "inputs" in fields:  # no option to validate
            return self.embedding(self.served, codec.as_rows(fields["inputs"]), query, encode)
        asked = codec.validated(fields, EmbedRequest)
        options = codec.query_under(asked, query) if request.query else asked
        return self.embedding(self.served, codec.as_rows(asked.inputs), options, encode)

    def embedding(
        self, served: Served, rows: Rows, options: EmbedOptions, encode: Callable[[BatchAnswer, slice], Reply]
    ) -> Work:
        """The work of `/embed`, and of its twin under `/v2`."""
        cells = codec.limit_size(rows, served.model, self.limits)
        arguments = options.fill_missing, options.engine, options.max_error, options.false_alarms
        return Work(served.embed, rows, arguments, encode, is_light(len(rows), served.searched_share(options), cells))

    def predict(self, request: Request) -> Work:
        served, asked = self.served, self.parsed(request, PredictRequest)
        rows, arguments = codec.as_rows(asked.inputs), (asked.fill_missing, asked.coverage, asked.false_alarms)
        return Work(served.predict, rows, arguments, BatchAnswer.json, self.predicts_lightly(served.model, rows))

    def predicts_lightly(self, model: Model, rows: Rows, every_class: bool = True) -> bool:
        """It refuses a model that has no labels, and a reply that would be too large."""
        model.require_labels()
        cells, probabilities = codec.limit_size(rows, model, self.limits), len(rows) * model.catalog.classes
        if every_class:
            self._limit_cells("rows × classes", probabilities)
        return is_light(len(rows), 1, cells + probabilities)

    def neighbors(self, request: Request) -> Work:
        served, asked = self.served, self.parsed(request, NeighborsRequest)
        if asked.k > self.limits.max_k:
            raise InputError(f"k may be at most {self.limits.max_k}")
        rows = codec.as_rows(asked.inputs)
        cells = codec.limit_size(rows, served.model, self.limits) + self._limit_cells("rows × k", len(rows) * asked.k)
        light = (
            is_light(len(rows), 1, cells + len(rows) * served.model.catalog.classes) and asked.space in served.indexed
        )
        arguments = asked.fill_missing, asked.k, asked.space, asked.false_alarms
        return Work(served.neighbors, rows, arguments, BatchAnswer.json, light)

    def explain(self, request: Request) -> Work:
        served, asked = self.served, self.parsed(request, ExplainRequest)
        cells = codec.limit_size(rows := codec.as_rows(asked.inputs), served.model, self.limits)
        light = served.has_explained and is_light(len(rows), 2, cells)
        return Work(served.explain, rows, (asked.fill_missing, asked.false_alarms), BatchAnswer.json, light)

    def inverse(self, request: Request) -> SoloWork:
        model, asked = self.model, self.parsed(request, InverseRequest)
        codec.limit_rows(len(places := codec.as_rows(asked.places)), self.limits)
        self._limit_cells("places × columns", len(places) * model.width)
        return SoloWork(lambda: replies.whole(model, {"rows": model.inverse(places, asked.space).records()}), False)

    def clusters(self, request: Request) -> SoloWork:
        served = self.served
        return SoloWork(lambda: served.clusters, False)

    def compare(self, request: Request) -> SoloWork:
        model, asked = self.model, self.parsed(request, CompareRequest)
        rows = codec.as_rows(asked.inputs)

        def reply() -> Reply:
            compared = model.compare(rows, false_alarms=asked.false_alarms, fill_missing=asked.fill_missing)
            return replies.whole(model, vars(compared))

        return SoloWork(reply, is_light(len(rows), 1, codec.limit_size(rows, model, self.limits)))

    def similarity(self, request: Request) -> SoloWork:
        model, asked = self.model, self.parsed(request, SimilarityRequest)
        with naming("a"):
            a = codec.as_rows(asked.a)
        with naming("b"):
            b = codec.as_rows(asked.b)
        cells = sum(codec.limit_size(rows, model, self.limits) for rows in (a, b))
        cells += self._limit_cells("a × b", len(a) * len(b))

        def reply() -> Reply:
            return replies.whole(
                model, {"matrix": model.similarity(a, b, asked.metric, fill_missing=asked.fill_missing)}
            )

        return SoloWork(reply, is_light(len(a) + len(b), 1, cells))

    def info(self) -> Reply:
        return Reply(to_json({**self.model.info(), "limits": asdict(self.limits)}))

    def parsed(self, request: Request, schema: type[codec.Schema]) -> codec.Schema:
        """The JSON body of a route that has no options in its query string."""
        codec.refuse_query(request.query)
        return codec.validated(codec.parse_object(request.body, schema, self.limits), schema)

    def _limit_cells(self, name: str, cells: int) -> int:
        if cells > self.limits.max_cells:
            raise InputError(f"{name} is {cells}, and may be at most {self.limits.max_cells}; send fewer rows at once")
        return cells
