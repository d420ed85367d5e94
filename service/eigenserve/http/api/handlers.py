"""What the routes do. Each request reads `model` once, so no reply mixes two models."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from eigenserve.errors import InputError, naming
from eigenserve.http.admission import Claim
from eigenserve.http.api import codec, replies
from eigenserve.http.api.batching import Batcher, Work
from eigenserve.http.api.schemas import (
    CompareRequest,
    EmbedOptions,
    EmbedRequest,
    NeighborsRequest,
    SimilarityRequest,
)
from eigenserve.http.api.threads import Threads
from eigenserve.http.messages import NPY, SMALL_BYTES, Reply, Request, to_json
from eigenserve.http.metrics import Metrics
from eigenserve.http.settings import Limits
from eigenserve.inputs.queries import Queries
from eigenserve.model import Model
from eigenserve.results import MAX_ERROR, Embedded, Engine, Neighbors, Space

CALL = "eigenserve.call"
"""The key under which a route finds its `Call` in the ASGI scope."""

# Work is weighed in rows through the network, which take a few microseconds each.
_LIGHT_COST = 512  # up to here it runs on the event loop
_SEARCH_COST = 12  # of a row that needs its neighbours
_CELL_COST = 0.1  # of one entry of /neighbors' or /similarity's reply
_SHARE_ROWS = 2000  # the recent rows over which Nyström's share of `auto` is averaged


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
        self.batcher, self._threads = Batcher(), Threads(model.threads)
        self._nystrom_share = 0.0
        self.swap(model)

    def swap(self, model: Model) -> None:
        self.model = model
        self._indexed: set[tuple[str, Space]] = {(model.id, "input")}  # the other index is built on first use
        self.metrics.show_model(model)

    async def answer(self, handler: Callable[[Request], Work], call: Call) -> Reply:
        work = call.work or (handler(call.request) if len(call.request.body) <= SMALL_BYTES else None)
        if work and work.light:
            return await self.batcher.answer(work)
        return await self.in_thread(lambda: (work or handler(call.request)).alone(), call)

    async def in_thread(self, work: Callable[[], Reply], call: Call) -> Reply:
        if call.claim:
            call.claim.make_large()
        return await self._threads.run(work, len(call.request.body), call.hung_up())

    def embed(self, request: Request) -> Work:
        model, query = self.model, codec.parse_query(request.query)
        options: EmbedOptions = query
        if request.media_type == NPY:
            inputs: Any = codec.parse_npy(request.body)
        else:
            options = asked = codec.parse_json(request.body, EmbedRequest, self.limits)
            inputs = asked.inputs
            if request.query:
                options = codec.query_under(asked, request.query)
        if NPY in request.headers.get(b"accept", b""):
            encode = partial(replies.embedded_npy, model, query.fields == "all")
        else:
            encode = partial(replies.embedded_json, model)
        return self.embedding(model, codec.checked_rows(inputs, model, self.limits), options, encode)

    def embedding(
        self, model: Model, rows: Queries, options: EmbedOptions, encode: Callable[[Embedded], Reply]
    ) -> Work:
        """The work of `/embed`, and of its twin under `/v2`."""
        engine, max_error = options.engine, options.max_error
        if engine == "dnn":
            searched = 0.0
        elif engine == "auto" and max_error >= MAX_ERROR / 2 and model.has_network:
            searched = self._nystrom_share
        else:
            searched = 1.0
        light = len(rows) * (1 + searched * _SEARCH_COST) <= _LIGHT_COST
        return Work(self._embed, rows, (model, engine, max_error), encode, light)

    def neighbors(self, request: Request) -> Work:
        model, asked = self.model, self.parsed(request, NeighborsRequest)
        if asked.k > self.limits.max_k:
            raise InputError(f"k may be at most {self.limits.max_k}")
        rows = codec.checked_rows(asked.inputs, model, self.limits)
        light = self._is_light(len(rows), "rows × k", len(rows) * asked.k) and (model.id, asked.space) in self._indexed
        return Work(self._neighbors, rows, (model, asked.k, asked.space), partial(replies.neighbors, model), light)

    def compare(self, request: Request) -> Work:
        model, asked = self.model, self.parsed(request, CompareRequest)
        rows = codec.checked_rows(asked.inputs, model, self.limits)
        return Work(model.compare, rows, (), partial(replies.compared, model), self._is_light(len(rows)), joins=False)

    def similarity(self, request: Request) -> Work:
        model, asked = self.model, self.parsed(request, SimilarityRequest)
        with naming("a"):
            a = codec.checked_rows(asked.a, model, self.limits)
        with naming("b"):
            b = codec.checked_rows(asked.b, model, self.limits)
        light = self._is_light(len(a) + len(b), "a × b", len(a) * len(b))
        return Work(model.similarity, a, (b, asked.metric), partial(replies.similarity, model), light, joins=False)

    def info(self) -> Reply:
        return Reply(to_json({**self.model.info(), "limits": asdict(self.limits)}))

    def parsed(self, request: Request, schema: type[codec.Schema]) -> codec.Schema:
        """The JSON body of a route that has no options in its query string."""
        codec.refuse_query(request.query)
        return codec.parse_json(request.body, schema, self.limits)

    def _embed(self, rows: Queries, model: Model, engine: Engine, max_error: float) -> Embedded:
        result = model.embed(rows, engine, max_error)
        self.metrics.count_rows(result)
        if engine == "auto":
            surprise = result.count("nystrom") - len(rows) * self._nystrom_share
            self._nystrom_share += surprise / max(len(rows), _SHARE_ROWS)
        return result

    def _neighbors(self, rows: Queries, model: Model, k: int, space: Space) -> Neighbors:
        result = model.neighbors(rows, k, space)
        if len(rows):
            self._indexed.add((model.id, space))
        return result

    def _is_light(self, searched_rows: int, name: str = "", cells: int = 0) -> bool:
        """Whether the work suits the event loop. A reply with too many `cells`, counted as `name`, is refused."""
        if cells > self.limits.max_cells:
            raise InputError(f"{name} is {cells}, and may be at most {self.limits.max_cells}; send fewer rows at once")
        return searched_rows * _SEARCH_COST + cells * _CELL_COST <= _LIGHT_COST
