"""What the routes do. Each request reads `model` once, so no reply mixes two models."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, TypeVar

from eigenserve.arrays import Array
from eigenserve.errors import InputError, naming
from eigenserve.http import codec, metrics
from eigenserve.http.batching import Batcher
from eigenserve.http.messages import NPY, Reply, Request, to_json
from eigenserve.http.schemas import CompareRequest, EmbedQuery, EmbedRequest, NeighborsRequest, SimilarityRequest
from eigenserve.http.settings import Limits
from eigenserve.model import Model
from eigenserve.results import Embedded, Engine

T = TypeVar("T")

INLINE_BYTES, INLINE_VALUES = 2**16, 2**15
"""A body or a reply above this size is converted in a thread."""


class Service:
    def __init__(self, model: Model, limits: Limits) -> None:
        self.model, self.limits, self.batcher = model, limits, Batcher(model.threads)
        metrics.show_model(model, None)

    def swap(self, model: Model) -> None:
        metrics.show_model(model, self.model)
        self.model = model

    async def decoded(self, decode: Callable[[Request, Model], T], request: Request, model: Model) -> T:
        if len(request.body) <= INLINE_BYTES and b"content-encoding" not in request.headers:
            return decode(request, model)
        return await self.batcher.off_loop(decode, request, model)

    async def encoded(self, encode: Callable[..., Reply], result: Embedded, *arguments: Any) -> Reply:
        if result.embeddings.size <= INLINE_VALUES:
            return encode(result, *arguments)
        return await self.batcher.off_loop(encode, result, *arguments)

    async def embed(self, request: Request) -> Reply:
        model = self.model
        rows, engine, max_error, query = await self.decoded(self._embed_request, request, model)
        result = await self.batcher.embed(model, rows, engine, max_error)
        if NPY in request.headers.get(b"accept", b""):
            return await self.encoded(codec.embedded_npy, result, model, query.fields == "all")
        return await self.encoded(codec.embedded_json, result, model)

    def compare(self, request: Request) -> Reply:
        model, asked = self.model, self.parsed(request, CompareRequest)
        result = model.compare(codec.checked_rows(asked.inputs, model, self.limits))
        return Reply(to_json({"model": model.id, **vars(result)}))

    def similarity(self, request: Request) -> Reply:
        model, asked, sets = self.model, self.parsed(request, SimilarityRequest), []
        for name, inputs in (("a", asked.a), ("b", asked.b)):
            with naming(name):
                sets.append(codec.checked_rows(inputs, model, self.limits))
        self._limit_cells("a × b", len(sets[0]) * len(sets[1]))
        return Reply(to_json({"model": model.id, "matrix": model.similarity(sets[0], sets[1], asked.metric)}))

    def neighbors(self, request: Request) -> Reply:
        model, asked = self.model, self.parsed(request, NeighborsRequest)
        if asked.k > self.limits.max_k:
            raise InputError(f"k may be at most {self.limits.max_k}")
        rows = codec.checked_rows(asked.inputs, model, self.limits)
        self._limit_cells("rows × k", len(rows) * asked.k)
        found = vars(model.neighbors(rows, asked.k, asked.space))
        fields = {name: codec.listed(value) for name, value in found.items() if value is not None and name != "rows"}
        return Reply(to_json({"model": model.id, **fields}))

    def info(self) -> Reply:
        return Reply(to_json({**self.model.info(), "limits": asdict(self.limits)}))

    def parsed(self, request: Request, schema: type[codec.Schema]) -> codec.Schema:
        return codec.parse_json(codec.decompressed(request, self.limits), schema, self.limits)

    def _embed_request(self, request: Request, model: Model) -> tuple[Array, Engine, float, EmbedQuery]:
        query = codec.parse_query(request.query)
        if request.media_type == NPY:
            inputs = codec.parse_npy(codec.decompressed(request, self.limits))
            return codec.checked_rows(inputs, model, self.limits), query.engine, query.max_error, query
        asked = self.parsed(request, EmbedRequest)
        if request.query:
            asked = asked.model_copy(update=query.model_dump(include={"engine", "max_error"} - asked.model_fields_set))
        return codec.checked_rows(asked.inputs, model, self.limits), asked.engine, asked.max_error, query

    def _limit_cells(self, name: str, cells: int) -> None:
        if cells > self.limits.max_cells:
            raise InputError(f"{name} is {cells}, and may be at most {self.limits.max_cells}; send fewer rows at once")
