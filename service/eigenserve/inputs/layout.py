"""The columns that rows must have, and where in a file they are found."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError, quoted
from eigenserve.inputs.columns import Columns, refuse_longer_vectors, spread
from eigenserve.inputs.values import GAP_WORDS, folded, text_of

UNSEEN = -1
"""The code of a category that the training rows did not have."""


@dataclass(frozen=True)
class Layout:
    """A model's features, or those of the first of several files.

    Rows in this layout are a matrix with one number for each feature: NaN for a gap, and for a category its
    position among `categories[feature]`.
    """

    width: int
    columns: Columns
    id_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    key: str | None = None
    layer: str | None = None
    categories: Mapping[int, Sequence[str]] = field(default_factory=dict)  # folded
    gaps_allowed: Array | bool = False  # for each feature, or for all
    sparse: bool = False  # a record may leave out its zeros
    counts: bool = False

    def name(self, feature: int) -> str:
        return f"column {quoted(self.columns[feature]) if self.columns else feature}"

    def codes(self, feature: int, cells: Iterable[Any]) -> list[float]:
        known = self._codes[feature]
        return [known.get(folded(text_of(cell)), UNSEEN) for cell in cells]

    def cells(self, record: Mapping[Any, Any]) -> dict[int, Any]:
        """The record's values by their features' positions. Other keys are left out."""
        exact, loose = self._positions
        named, cells = spread(record), {}
        others = named.keys() - exact.keys()
        refuse_longer_vectors(others, exact)
        for name in others:
            if (at := loose.get(folded(name))) is not None:
                if at in cells:
                    raise InputError(f"more than one column is named {quoted(name)}; rename the others")
                cells[at] = named[name]
        return cells | {exact[name]: value for name, value in named.items() if name in exact}

    @cached_property
    def _codes(self) -> dict[int, dict[str, float]]:
        gaps = dict.fromkeys(GAP_WORDS, np.nan)
        return {at: gaps | {text: code for code, text in enumerate(values)} for at, values in self.categories.items()}

    @cached_property
    def _positions(self) -> tuple[dict[str, int], dict[str, int]]:
        """By exact name, and by folded name where that is still unique."""
        exact = {name: at for at, name in enumerate(self.columns or ())}
        alike = Counter(map(folded, exact))
        return exact, {folded(name): at for name, at in exact.items() if alike[folded(name)] == 1}
