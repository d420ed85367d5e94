"""`Model.plot`: the explorer's map as one page that a notebook shows inline."""

import html
from dataclasses import dataclass
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np

from eigenserve.files import user_output
from eigenserve.model import Model
from eigenserve.results import Embedded
from eigenserve.web import assemble
from eigenserve.web.placing import SHOWN, drawn_rows
from eigenserve.web.sample import map_sample

_NEW_ROWS = 5000  # are drawn, at most
_HEIGHT = 640  # pixels


@dataclass(frozen=True, repr=False)
class Plot:
    html: str  # the whole page

    def _repr_html_(self) -> str:
        """In a frame of its own, so that the notebook's styles and scripts do not meet the page's."""
        style = f"width: 100%; height: {_HEIGHT}px; border: 0"
        return (
            f'<iframe title="Map" sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'
        )

    def __repr__(self) -> str:
        return "<a map: show it in a notebook, or call save('map.html')>"

    def save(self, path: str | PathLike[str]) -> None:
        with user_output(Path(path)) as draft:
            draft.write_text(self.html, encoding="utf-8")


def plot(model: Model, rows: Any, fill_missing: bool) -> Plot:
    data: dict[str, Any] = {"sample": map_sample(model)}
    if rows is not None and len(queries := model.checked(rows, fill_missing)):
        chosen = np.sort(np.random.default_rng(0).permutation(len(queries))[:_NEW_ROWS])
        names = chosen if queries.index is None else np.array([str(queries.index[at]) for at in chosen], object)
        answer = model.query(some := queries[chosen], SHOWN, text_labels=True)
        _, odd_columns = model.explainer.of_outliers(some, cast(Embedded, answer.embedded).outlier, model.threads)
        data |= {"rows": len(queries), "placed": drawn_rows(model, names, answer, odd_columns)}
    return Plot(assemble(files("eigenserve.web") / "plot", "eigenserve map", data, "new_rows"))
