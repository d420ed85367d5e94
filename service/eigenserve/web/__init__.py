"""Self-contained pages, shared by the server and the training report.

A page is a folder with `page.html`, styles and scripts. It comes after `common/`, `map/` and any other shared
folder that it names, and all their scripts share one scope. Only `main.js` acts; the others define.
"""

import base64
import hashlib
import html
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

import orjson

_SHARED = "common", "map"


def assemble(page: Traversable, title: str, data: Any = None, *shared: str) -> str:
    """One HTML file. Its policy lets only its own script run, and lets that speak only to its own server."""
    folders = [*(files(__name__) / name for name in (*_SHARED, *shared)), page]
    script, style = '"use strict";\n' + _joined(folders, ".js"), _joined(folders, ".css")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src data:; connect-src 'self'"
    )
    inert = orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY).decode().replace("<", "\\u003c")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        f'<title>{html.escape(title)}</title><link rel="icon" href="data:,"><style>{style}</style></head>\n'
        f'<body>{_joined([page], ".html")}<script type="application/json" id="data">{inert}</script>\n'
        f"<script>{script}</script></body></html>\n"
    )


def _joined(folders: list[Traversable], suffix: str) -> str:
    return "\n".join(
        file.read_text(encoding="utf-8")
        for folder in folders
        for file in sorted(folder.iterdir(), key=lambda file: (file.name == "main.js", file.name))
        if file.name.endswith(suffix)
    )
