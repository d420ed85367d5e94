"""The explorer, and the data that it asks for."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Annotated
from urllib.parse import parse_qsl

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from eigenserve.errors import InputError
from eigenserve.http.api.replies import whole
from eigenserve.http.api.served import Served
from eigenserve.http.messages import Reply, Request, to_json
from eigenserve.tables import Upload
from eigenserve.web import assemble, inspecting
from eigenserve.web.examples import example_rows
from eigenserve.web.placing import placed
from eigenserve.web.sample import map_sample
from eigenserve.web.uploads import SUFFIXES

_LONGEST_ID = 10_000


@cache
def page_reply() -> Reply:
    html = assemble(files("eigenserve.web") / "explorer", "eigenserve explorer", None, "new_rows")
    return Reply(html.encode(), media_type=b"text/html; charset=utf-8", headers=[(b"x-frame-options", b"DENY")])


def _map(served: Served, request: Request) -> Reply:
    listed = inspecting.listed_columns(model := served.model)
    more = {
        "colour_columns": inspecting.colour_columns(model),
        "listed_columns": listed and list(map(listed.title, range(model.width))),
    }
    return Reply(to_json({**map_sample(model), "examples": example_rows(model), "suffixes": SUFFIXES, **more}))


def _rows(served: Served, request: Request) -> Reply:
    """The body is a file's bytes. The query string gives its `suffix`, and `fill_missing`."""
    query = dict(parse_qsl(request.query.decode("latin-1")))
    upload = Upload(query.get("suffix", ".txt"), request.body)
    return Reply(to_json(placed(served.model, upload, query.get("fill_missing") == "true", served.count)))


class _Asked(BaseModel, extra="forbid"):
    """About the training rows: one of these."""

    column: int | None = None
    id: str | None = Field(None, max_length=_LONGEST_ID)
    rows: list[Annotated[int, Field(ge=0, lt=2**31)]] | None = None
    cluster: int | None = None


def _training(served: Served, request: Request) -> Reply:
    model = served.model
    try:
        asked = _Asked.model_validate_json(request.body)
    except ValidationError:
        raise InputError("the body must name a column, an id, rows or a cluster") from None
    if asked.column is not None:
        return whole(model, inspecting.column(model, asked.column))
    if asked.id is not None:
        return whole(model, inspecting.training_row(model, asked.id))
    return whole(model, inspecting.group(model, None if asked.rows is None else np.array(asked.rows), asked.cluster))


DATA: dict[tuple[str, str], Callable[[Served, Request], Reply]] = {
    ("GET", "map"): _map,
    ("POST", "rows"): _rows,
    ("POST", "training"): _training,
}
"""What the explorer asks for, under /explorer."""
