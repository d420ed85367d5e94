"""From bodies to checked options and arrays, and from results to bodies."""

import io
import json
import re
import secrets
import zlib
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import numpy as np
import orjson
from pydantic import BaseModel, ValidationError

from eigenserve.arrays import Array
from eigenserve.errors import InputError, quoted
from eigenserve.http.api.schemas import EmbedQuery
from eigenserve.http.errors import Refusal
from eigenserve.http.messages import NPY, Reply, Request, to_json
from eigenserve.http.settings import Limits
from eigenserve.inputs.queries import Queries
from eigenserve.model import Model
from eigenserve.results import Embedded
from eigenserve.tables.npy import Header, read_header

Schema = TypeVar("Schema", bound=BaseModel)

_PIECE_BYTES = 2**18
_ROWS_OPEN, _ROWS_CLOSE = re.compile(rb'"inputs"\s*:\s*\[\s*\['), re.compile(rb"\]\s*\]")


def decompressed(request: Request, limits: Limits) -> bytes:
    encoding = request.headers.get(b"content-encoding", b"identity").lower()
    if encoding == b"identity":
        return request.body
    if encoding not in (b"gzip", b"deflate"):
        raise Refusal("unsupported_encoding", "Content-Encoding must be gzip, deflate or identity")
    try:
        body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(request.body, limits.max_body_bytes + 1)
    except zlib.error:
        raise Refusal("malformed", "the body is not compressed as Content-Encoding says") from None
    if len(body) > limits.max_body_bytes:
        raise body_too_large(limits)
    return body


def body_too_large(limits: Limits) -> Refusal:
    return Refusal("too_large", f"the body is over {limits.max_body_bytes} bytes; send the rows in several requests")


def parse_json(body: bytes, schema: type[Schema], limits: Limits) -> Schema:
    # Millions of empty lists would cost thirty times their bytes, so containers are counted before parsing.
    if len(body) > _PIECE_BYTES:
        limit_rows((body.count(b"[") + body.count(b"{")) // 4, limits)
    try:
        fields = (len(body) > _PIECE_BYTES and _parse_in_pieces(body)) or orjson.loads(body)
    except orjson.JSONDecodeError as error:
        try:  # this parser lets NaN and 1e999 through, to be refused by row and column
            fields = json.loads(body)
        except (ValueError, RecursionError):
            raise Refusal("malformed", f"the body is not valid JSON: {error.msg}, at character {error.pos}") from None
    if not isinstance(fields, dict):
        raise InputError(f"the body must be a JSON object with {', '.join(schema.model_fields)}")
    return validated(fields, schema)


def _parse_in_pieces(body: bytes) -> dict[str, Any] | None:
    """A large list of vectors, some rows at a time: a parser holds Python's lock, and probes must get their turn.

    None for any other body, a malformed one included, which is then parsed whole.
    """
    opening = _ROWS_OPEN.search(body)
    closing = opening and _ROWS_CLOSE.search(body, opening.end())
    if not (opening and closing):
        return None
    start, end, mark, rows = opening.end() - 1, closing.start() + 1, secrets.token_hex(8), []
    try:
        fields = orjson.loads(b'%s"inputs":"%s"%s' % (body[: opening.start()], mark.encode(), body[closing.end() :]))
        while start < end:
            cut = body.find(b"],", start + _PIECE_BYTES, end) + 1 or end
            rows += orjson.loads(b"[%s]" % body[start:cut])
            start = cut + 1
    except orjson.JSONDecodeError:
        return None
    return fields | {"inputs": rows} if isinstance(fields, dict) and fields.get("inputs") == mark else None


def validated(fields: dict[str, Any], schema: type[Schema]) -> Schema:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise InputError(f"{quoted('.'.join(map(str, first['loc'])))}: {first['msg']}") from None


@lru_cache(maxsize=64)
def parse_query(query: bytes) -> EmbedQuery:
    return validated(dict(parse_qsl(query.decode("latin-1"))), EmbedQuery)


def checked_rows(inputs: Any, model: Model, limits: Limits) -> Queries:
    if isinstance(inputs, (list, np.ndarray)) and len(inputs) and isinstance(inputs[0], (list, dict, np.ndarray)):
        limit_rows(len(inputs), limits)
    return model.checked(inputs)


def limit_rows(count: int, limits: Limits) -> None:
    if count > limits.max_rows:
        raise Refusal("too_large", f"a request takes up to {limits.max_rows} rows; send them in several")


def listed(values: Array) -> Any:
    """The array in a form that orjson writes: as it is for numbers, as lists for text."""
    return values.tolist() if values.dtype.kind in "OU" else values


def parse_npy(body: bytes) -> Array:
    size = 2 if body[6:7] == b"\x01" else 4
    end = 8 + size + int.from_bytes(body[8 : 8 + size], "little")
    header = _npy_header(body[: min(end, 4096)])
    count, width = header.matrix_shape()
    if not width or len(body) - end != count * width * header.dtype.itemsize:
        raise InputError(f"the .npy header promises {count} × {width} values, and the body's length disagrees")
    return np.frombuffer(body, header.dtype, offset=end).reshape((count, width), order="F" if header.fortran else "C")


@lru_cache(maxsize=256)
def _npy_header(head: bytes) -> Header:
    return read_header(io.BytesIO(head))  # parsing it costs more than embedding ten rows


def embedded_json(model: Model, result: Embedded) -> Reply:
    fields = {
        "model": model.id,
        "embeddings": result.embeddings,
        "engines": result.engines.tolist(),
        "expected_error": result.expected_error,
        "outlier": result.outlier,
    }
    return Reply(to_json(fields))


def embedded_npy(model: Model, every_field: bool, result: Embedded) -> Reply:
    array = result.embeddings
    if every_field:
        layout = [("embeddings", "<f4", (model.dim,)), ("engines", "<U7"), ("expected_error", "<f4"), ("outlier", "?")]
        array = np.empty(len(array), layout)
        for name, *_ in layout:
            array[name] = getattr(result, str(name))
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    return Reply(file.getvalue(), media_type=NPY, headers=[(b"x-eigenserve-model", model.id.encode())])
