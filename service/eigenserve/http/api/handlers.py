"""What the routes do. Each request reads `model` once, so no reply mixes two models."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from eigenserve.errors import InputError, naming
from eigenserve.http import metrics
from eigenserve.http.api import codec
from eigenserve.http.api.batching import Batcher, Work
from eigenserve.http.api.schemas import CompareRequest, EmbedQuery, EmbedRequest, NeighborsRequest, SimilarityRequest
from eigenserve.http.messages import NPY, Reply, Request, to_json
from eigenserve.http.settings import Limits
from eigenserve.model import Model
from eigenserve.results import Embedded

Encoder = Callable[[Embedded], Reply]
Decoder = Callable[[Request, Model], tuple[Work, Encoder]]

INLINE_BYTES, INLINE_VALUES = 2**16, 2**15
"""A body or a reply above this size is converted in a thread."""


class Service:
    def __init__(self, model: Model, limits: Limits) -> None:
        self.model, self.limits, self.batcher = model, limits, Batcher(model.threads)
        metrics.show_model(model, None)

    def swap(self, model: Model) -> None:
        metrics.show_model(model, self.model)
        self.model = model

    async def answer(self, decode: Decoder, request: Request, model: Model) -> Reply:
        small = len(request.body) <= INLINE_BYTES and b"content-encoding" not in request.headers
        work, encode = decode(request, model) if small else await self.batcher.off_loop(decode, request, model)
        result = await self.batcher.embed(work)
        return (
            encode(result) if result.embeddings.size <= INLINE_VALUES else await self.batcher.off_loop(encode, result)
        )

    async def embed(self, request: Request) -> Reply:
        return await self.answer(self.embed_request, request, self.model)

    def embed_request(self, request: Request, model: Model) -> tuple[Work, Encoder]:
        query = codec.parse_query(request.query)
        options: EmbedQuery | EmbedRequest = query
        if request.media_type == NPY:
            inputs: Any = codec.parse_npy(codec.decompressed(request, self.limits))
        else:
            options = asked = self.parsed(request, EmbedRequest)
            if request.query:
                options = asked.model_copy(
                    update=query.model_dump(include={"engine", "max_error"} - asked.model_fields_set)
                )
            inputs = asked.inputs
        work = Work(model, codec.checked_rows(inputs, model, self.limits), options.engine, options.max_error)
        if NPY in request.headers.get(b"accept", b""):
            return work, partial(codec.embedded_npy, model, query.fields == "all")
        return work, partial(codec.embedded_json, model)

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

    def _limit_cells(self, name: str, cells: int) -> None:
        if cells > self.limits.max_cells:
            raise InputError(f"{name} is {cells}, and may be at most {self.limits.max_cells}; send fewer rows at once")
