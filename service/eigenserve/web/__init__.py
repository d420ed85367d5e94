"""Self-contained pages, shared by the server and the training report."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any


def asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def assemble(body: str, scripts: Sequence[str], data: Any = None) -> str:
    """One HTML file. Its policy lets only its own script run, and lets that speak only to its own server."""
    script = "\n".join(scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src data:; connect-src 'self'"
    )
    inert = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        f'<title>eigenserve</title><link rel="icon" href="data:,"><style>{asset("style.css")}</style></head>\n'
        f'<body>{body}<script type="application/json" id="data">{inert}</script>\n'
        f"<script>{script}</script></body></html>\n"
    )
