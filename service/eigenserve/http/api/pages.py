"""The explorer, and the data that it asks for."""

from functools import cache
from importlib.resources import files
from urllib.parse import parse_qsl

from eigenserve.http.api.handlers import Service
from eigenserve.http.messages import Reply, Request, to_json
from eigenserve.tables import Upload
from eigenserve.web import assemble
from eigenserve.web.placing import placed
from eigenserve.web.sample import example_rows, map_sample
from eigenserve.web.uploads import SUFFIXES


@cache
def page_reply() -> Reply:
    html = assemble(files("eigenserve.web") / "explorer", "eigenserve explorer")
    return Reply(html.encode(), media_type=b"text/html; charset=utf-8", headers=[(b"x-frame-options", b"DENY")])


def map_reply(service: Service) -> Reply:
    model = service.model
    return Reply(to_json({**map_sample(model), "examples": example_rows(model), "suffixes": SUFFIXES}))


def explore(service: Service, request: Request) -> Reply:
    """The body is a file's bytes. The query string gives its `suffix`, and `fill_missing`."""
    query = dict(parse_qsl(request.query.decode("latin-1")))
    upload = Upload(query.get("suffix", ".txt"), request.body)
    return Reply(to_json(placed(service.model, upload, query.get("fill_missing") == "true")))
