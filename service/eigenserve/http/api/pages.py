"""The explorer and the API page, and the data that the explorer asks for."""

from functools import cache
from itertools import islice
from typing import Any

from eigenserve.bulk.reading import checked_batches, open_for
from eigenserve.errors import InputError
from eigenserve.http.api import replies
from eigenserve.http.api.handlers import Service
from eigenserve.http.api.schemas import CompareRequest
from eigenserve.http.messages import JSON, NPY, Reply, Request, to_json
from eigenserve.inputs.queries import Queries
from eigenserve.tables import Reading, Upload
from eigenserve.web import assemble, asset
from eigenserve.web.sample import atlas, example_rows

PAGES = {"/": "explorer", "/docs": "api"}
EXPLORED_ROWS = 500


@cache
def page_reply(path: str) -> Reply:
    name = PAGES[path]
    html = assemble(asset(f"{name}.html"), [asset("map.js"), asset("client.js"), asset(f"{name}.js")])
    return Reply(html.encode(), media_type=b"text/html; charset=utf-8", headers=[(b"x-frame-options", b"DENY")])


def map_reply(service: Service) -> Reply:
    model = service.model
    return Reply(to_json({**atlas(model), "examples": example_rows(model)}))


def explore(service: Service, request: Request) -> Reply:
    """Everything about a few rows, given as JSON or as the bytes of a CSV or .npy file."""
    model, ids = service.model, None
    if request.media_type == JSON:
        rows = model.checked(service.parsed(request, CompareRequest).inputs)
    else:
        table = open_for(model, Upload(".npy" if request.media_type == NPY else ".csv", request.body), Reading())
        batches = list(islice(checked_batches(model, table), EXPLORED_ROWS + 1))
        rows = Queries.joined([model.checked([]), *(each.queries for each in batches)])
        ids = [text for each in batches for text in each.batch.ids or []]
    if not 0 < len(rows) <= EXPLORED_ROWS:
        raise InputError(f"the explorer takes 1 to {EXPLORED_ROWS} rows; use `eigenserve embed` for a larger file")
    auto, found = model.embed(rows), model.neighbors(rows, min(10, model.catalog.in_graph))
    fields: dict[str, Any] = {
        "model": model.id,
        "ids": ids or list(range(len(rows))),
        "engines": auto.engines.tolist(),
        "expected_error": auto.expected_error,
        "dnn": model.embed(rows, "dnn").embeddings if model.has_network else None,
        "nystrom": model.embed(rows, "nystrom").embeddings,
        "neighbors": {name: value if value is None else replies.listed(value) for name, value in vars(found).items()},
        "places": model.coordinates_of(found.rows),
    }
    return Reply(to_json(fields))
