"""Rows with the answers that training saw. Each load replays them, which also warms both engines.

That catches a library that reads the bundle's files but computes something else.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from eigenserve.arrays import Array
from eigenserve.engines.base import Engine
from eigenserve.inputs.links import as_links
from eigenserve.inputs.queries import Queries

_NETWORK_TOLERANCE, _ROUNDING = 1e-3, 1e-6  # of the spread, and of the centre's length in float32


@dataclass(frozen=True)
class Probes:
    tolerance: ClassVar[float] = 1e-3  # of the spread: how far Nyström's median answer may be from the stored one

    rows: Array
    nystrom: Array
    dnn: Array | None


@dataclass(frozen=True)
class LinkProbes:
    tolerance: ClassVar[float] = Probes.tolerance
    dnn: ClassVar[None] = None

    ends: Array  # (probes,) where each one's entries end
    points: Array
    distances: Array
    nystrom: Array

    @classmethod
    def of(cls, links: Array, nystrom: Array) -> Self:
        points, distances = links.T.tolist()
        return cls(np.cumsum(list(map(len, points))), np.concatenate(points), np.concatenate(distances), nystrom)

    @property
    def rows(self) -> Array:
        points, distances = (np.split(each, self.ends[:-1]) for each in (self.points, self.distances))
        return as_links(zip(points, distances, strict=True), len(self.ends))


def reproduces(engine: Engine, probes: Probes | LinkProbes, queries: Queries, centre: Array, spread: float) -> bool:
    stored, tolerance = (probes.dnn, _NETWORK_TOLERANCE) if engine.name == "dnn" else (probes.nystrom, probes.tolerance)
    if stored is None:
        return True
    apart = np.linalg.norm(engine.place(queries).embeddings - stored, axis=1)
    # On another processor a tie may fall the other way for a row or two; a real fault moves most rows.
    return bool(np.median(apart) <= tolerance * spread + _ROUNDING * np.linalg.norm(centre))
