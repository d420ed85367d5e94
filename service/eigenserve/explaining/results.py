"""What `Model` returns when it is asked why: a row's reasons, a group's traits, and the typical row at a place."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from eigenserve.arrays import Array
from eigenserve.results import Result, frame_of
from eigenserve.wording.values import shown, title_of

Kind = Literal["value", "category", "new category", "gap"]
UNLISTED, NEW_CATEGORY, GAP = -1, 2, 3
"""Positions among the kinds, and the one that leaves a column out."""

_KINDS = get_args(Kind)


@dataclass(slots=True)
class Reason:
    column: str | int
    kind: Kind
    value: float | str | None  # the row's own; None for a gap
    usual: float | str  # among the rows that are like it in the other columns
    share: float  # of its squared difference from those

    def __str__(self) -> str:
        name = title_of(self.column)
        if self.kind == "gap":
            return f"{name} is missing and was filled in (usually {shown(self.usual)})"
        new = ", which training never saw" * (self.kind == "new category")
        return f"{name} is {shown(self.value)}{new} (usually {shown(self.usual)})"


@dataclass(slots=True)
class Reasons:
    """The fields of each row's `Reason`s, as (n, listed) arrays."""

    kinds: Array
    columns: Array
    values: Array
    usual: Array
    shares: Array


@dataclass
class Explanation(Result):
    outlier: Array
    p_value: Array | None
    nearest: Array  # (n, a few) the ids of the training rows that are most like each
    reasons: Reasons | None  # None where the model has no columns of the user's

    @cached_property
    def columns(self) -> list[list[Reason]]:
        """For each row, the few that make it unusual, the most important first. None may stand out."""
        found: list[list[Reason]] = [[] for _ in range(len(self.outlier))]
        if (reasons := self.reasons) is not None:
            listed = reasons.kinds != UNLISTED
            parts = (
                reasons.columns,
                np.array(_KINDS, object)[reasons.kinds],
                reasons.values,
                reasons.usual,
                reasons.shares,
            )
            made = map(Reason, *(part[listed].tolist() for part in parts))
            for row, reason in zip(listed.nonzero()[0].tolist(), made, strict=True):
                found[row].append(reason)
        return found

    @cached_property
    def reason(self) -> Array:
        """(n,) the same in words, for each outlier. The other rows have None."""
        words = np.full(len(self.outlier), None, object)
        for row in np.flatnonzero(self.outlier).tolist():
            nearest = ", ".join(str(name) for name in self.nearest[row].tolist() if name is not None)
            otherwise = (
                f"no column stands out; the nearest rows are {nearest}"
                if self.reasons
                else f"the nearest rows are {nearest}"
            )
            words[row] = "; ".join(map(str, self.columns[row])) or (
                otherwise if nearest else "it has no known neighbour"
            )
        return words

    def _fields(self) -> dict[str, Any]:
        first = [asdict(each[0]) if each else {} for each in self.columns]
        named = {name: [each.get(name) for each in first] for name in ("column", "kind", "value", "usual")}
        return {
            "outlier": self.outlier,
            "p_value": self.p_value,
            "reason": self.reason,
            **named,
            "nearest": self.nearest.tolist(),
        }


@dataclass(frozen=True)
class Trait:
    column: str | int
    category: str | None  # where the column has categories, the next two are the shares of rows that have this one
    inside: float  # the group's mean
    outside: float  # that of the other rows
    effect: float  # their difference, in standard deviations

    def __str__(self) -> str:
        name = title_of(self.column)
        if self.category is not None:
            return f"{name} is {self.category} in {self.inside:.0%} (others {self.outside:.0%})"
        return f"{name} averages {shown(self.inside)} (others {shown(self.outside)})"


@dataclass(frozen=True)
class Group:
    cluster: int | None
    size: int
    labels: dict[str, float]  # the commonest classes' shares; or a measurement's "median", and "low" and "high" deciles
    typical: list[str | int]  # the ids of the rows nearest to its middle
    columns: list[Trait]  # that set it apart, the strongest first
    measured: bool  # the label is a measurement

    def in_words(self) -> dict[str, list[str]]:
        """Its `labels`, its `typical` rows and the `columns` that set it apart, each as a list of phrases."""
        labels = [f"{name} {share:.0%}" for name, share in self.labels.items()]
        if self.measured and self.labels:
            low, median, high = map(shown, self.labels.values())
            labels = [f"median {median}", f"most from {low} to {high}"]
        return {"labels": labels, "typical": list(map(str, self.typical)), "columns": list(map(str, self.columns))}


class Clusters(list[Group]):
    def to_frame(self) -> Any:
        """A pandas frame, with a row for each cluster."""
        fields = {name: [getattr(each, name) for each in self] for name in ("size", "labels", "typical")}
        fields["columns"] = ["; ".join(map(str, each.columns)) for each in self]
        return frame_of(fields, [each.cluster for each in self]).rename_axis("cluster")


@dataclass
class Typical(Result):
    """It can stand for its `rows` wherever an array can, `Model.embed` included."""

    rows: Array  # (n, the user's columns); of objects, if some are categories
    columns: list[str] | None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.rows, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Any) -> Any:
        return self.rows[chosen]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rows.shape

    def records(self) -> list[Any]:
        """As HTTP takes them: objects, or lists where the columns have no names."""
        rows = self.rows.tolist()
        return [dict(zip(self.columns, row, strict=True)) for row in rows] if self.columns else list(rows)

    def to_frame(self) -> Any:
        frame = frame_of(self.rows, getattr(self, "index", None)).infer_objects()
        return frame.set_axis(self.columns, axis=1) if self.columns else frame
