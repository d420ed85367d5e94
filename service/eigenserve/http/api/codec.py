"""From bodies and query strings to checked options, and rows."""

import io
import json
import re
import secrets
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import numpy as np
import orjson
from pydantic import BaseModel, ValidationError

from eigenserve.arrays import Array
from eigenserve.errors import InputError, quoted
from eigenserve.http.api.schemas import EmbedQuery, EmbedRequest, array_fields
from eigenserve.http.errors import Refusal
from eigenserve.http.messages import NPY, Request
from eigenserve.http.settings import Limits
from eigenserve.model import Model
from eigenserve.tables.npy import Header, read_header

Schema = TypeVar("Schema", bound=BaseModel)

_PIECE_BYTES = 2**18  # of JSON parsed at once: a few milliseconds with Python's lock held
_CONTAINERS_IN_A_ROW = 4  # an object and a few lists within it, at most
_NPY_HEADER_BYTES = 4096  # a header for plain numbers is far shorter
_REMEMBERED = 256  # query strings and .npy headers; a client sends the same few again and again
_ROWS_OPEN, _ROWS_CLOSE = re.compile(rb'"inputs"\s*:\s*\[\s*\['), re.compile(rb"\]\s*\]")


def parse_object(body: bytes, schema: type[Schema], limits: Limits) -> dict[str, Any]:
    """The body's fields, not yet validated."""
    fields = None
    if len(body) > _PIECE_BYTES:
        # Millions of empty lists would cost thirty times their bytes, so containers are counted before parsing.
        limit_rows((body.count(b"[") + body.count(b"{")) // _CONTAINERS_IN_A_ROW, limits)
        fields = _parse_in_pieces(body)
    try:
        fields = fields or _loads(body)
    except (ValueError, RecursionError) as error:
        where = f": {error.msg}, at character {error.pos}" if isinstance(error, json.JSONDecodeError) else ""
        raise Refusal("malformed", f"the body is not valid JSON{where}") from None
    if not isinstance(fields, dict):
        raise InputError(f"the body must be a JSON object with {', '.join(schema.model_fields)}")
    return fields


def _loads(text: bytes) -> Any:
    """orjson is the faster, but only the standard parser lets NaN and 1e999 through, to be judged by row and column."""
    try:
        return json.loads(text) if b"NaN" in text else orjson.loads(text)
    except orjson.JSONDecodeError:
        return json.loads(text)


def _parse_in_pieces(body: bytes) -> dict[str, Any] | None:
    """A large list of vectors, some rows at a time: a parser holds Python's lock, and probes must get their turn.

    None for any other body, a malformed one included, which is then parsed whole.
    """
    opening = _ROWS_OPEN.search(body)
    closing = opening and _ROWS_CLOSE.search(body, opening.end())
    if not (opening and closing):
        return None
    start, end, mark, rows = opening.end() - 1, closing.start() + 1, secrets.token_hex(), []
    try:
        fields = _loads(b'%s"inputs":"%s"%s' % (body[: opening.start()], mark.encode(), body[closing.end() :]))
        while start < end:
            cut = body.find(b"],", start + _PIECE_BYTES, end) + 1 or end
            rows += _loads(b"[%s]" % body[start:cut])
            start = cut + 1
    except (ValueError, RecursionError):
        return None
    return fields | {"inputs": rows} if isinstance(fields, dict) and fields.get("inputs") == mark else None


def validated(fields: dict[str, Any], schema: type[Schema], strict: bool | None = None) -> Schema:
    try:
        checked: Schema = schema.__pydantic_validator__.validate_python(fields, strict=strict)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        unknown = f"there is no such option; choose from {', '.join(schema.model_fields)}"
        problem = unknown if first["type"] == "extra_forbidden" else first["msg"]
        raise InputError(f"{quoted('.'.join(map(str, first['loc'])))}: {problem}") from None
    return checked


def parsed(request: Request, schema: type[Schema], limits: Limits) -> Schema:
    """A JSON body, or the arrays of a .npy body with the options of the query string."""
    if request.media_type != NPY:
        refuse_query(request.query)
        return validated(parse_object(request.body, schema, limits), schema)
    names = array_fields(schema)
    arrays = dict(zip(names, parse_npy(request.body, len(names)), strict=True))
    return validated(_options(request.query) | arrays, schema, strict=False)


@lru_cache(maxsize=_REMEMBERED)
def embed_query(query: bytes) -> EmbedQuery:
    return validated(_options(query), EmbedQuery)


def _options(query: bytes) -> dict[str, Any]:
    return dict(parse_qsl(query.decode("latin-1"), keep_blank_values=True))


def query_under(body: EmbedRequest, query: EmbedQuery) -> EmbedRequest:
    """The body, with the query string's value for each option that it does not give itself."""
    for name in query.model_fields_set - body.model_fields_set - {"fields"}:
        setattr(body, name, getattr(query, name))
    return body


def refuse_query(query: bytes) -> None:
    if query:
        name = query.partition(b"=")[0].decode("latin-1")
        raise InputError(f"{quoted(name)}: with this body, the options go in the body and not in the query string")


def as_rows(inputs: Any) -> list[Any] | Array:
    """A body's `inputs`, with one entry for each row. What the rows hold is for the model to check."""
    if isinstance(inputs, list):
        return inputs if not inputs or isinstance(inputs[0], (list, dict)) else [inputs]
    if isinstance(inputs, dict):
        return [inputs]
    if isinstance(inputs, np.ndarray):
        return inputs
    raise InputError("inputs must be a vector, a list of vectors, or a list of objects keyed by column name")


def limit_size(rows: list[Any] | Array, model: Model, limits: Limits) -> int:
    """Refuse too many rows. Returns how many values must be read or filled in, one by one."""
    limit_rows(len(rows), limits)
    if not model.reference.has_columns:  # a row holds no more than was sent
        return sum(len(row) for row in rows if isinstance(row, (dict, list))) if isinstance(rows, list) else rows.size
    # Records may leave columns out, and a category grows into many. Neither may stand for more than a body could spell.
    _limit_values(len(rows) * model.reference.values, limits.max_body_bytes // len("1,"))
    if not (len(rows) and isinstance(rows[0], dict)) or model.schema.sparse:
        return 0
    return limit_records(len(rows), model.width, limits)


def limit_records(count: int, width: int, limits: Limits) -> int:
    limit_rows(count, limits)
    return _limit_values(count * width, limits.max_body_bytes // len('"a":1,'))


def _limit_values(values: int, most: int) -> int:
    if values > most:
        raise Refusal("too_large", f"these rows stand for {values} values, and at most {most} are taken at once")
    return values


def limit_rows(count: int, limits: Limits) -> None:
    if count > limits.max_rows:
        raise Refusal("too_large", f"a request takes up to {limits.max_rows} rows; send them in several")


def parse_npy(body: bytes, wanted: int = 1, start: int = 0) -> list[Array]:
    """So many arrays, as `numpy.save` writes them one after another to one file."""
    # After the magic string and the version comes the header's length: two bytes in version 1, and four later.
    length_at = start + np.lib.format.MAGIC_LEN
    header_at = length_at + (2 if body[length_at - 2 : length_at - 1] == b"\x01" else 4)
    values_at = header_at + int.from_bytes(body[length_at:header_at], "little")
    header = _npy_header(body[start : min(values_at, start + _NPY_HEADER_BYTES)])
    count, width = header.matrix_shape()
    end = values_at + count * width * header.dtype.itemsize
    if wanted > 1 and end == len(body):
        raise InputError("the body must hold two arrays; save a and then b to the same file")
    if not width or end > len(body) or (wanted == 1 and end < len(body)):
        raise InputError(f"the .npy header promises {count} × {width} values, and the body's length disagrees")
    values = np.frombuffer(body, header.dtype, count * width, values_at)
    array = values.reshape((count, width), order="F" if header.fortran else "C")
    return [array] if wanted == 1 else [array, *parse_npy(body, wanted - 1, end)]


@lru_cache(maxsize=_REMEMBERED)
def _npy_header(head: bytes) -> Header:
    return read_header(io.BytesIO(head))  # parsing it costs more than embedding ten rows
