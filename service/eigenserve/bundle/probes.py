"""Rows with the answers that training saw. Each load replays them, which also warms both engines.

That catches a library that reads the bundle's files but computes something else.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from eigenserve.arrays import Array
from eigenserve.engines.base import Engine
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.inputs.queries import Queries

_NETWORK_TOLERANCE, _ROUNDING = 1e-3, 1e-6  # of the spread, and of the centre's length in float32


@dataclass(frozen=True)
class Probes:
    tolerance: ClassVar[float] = 1e-3  # of the spread: how far Nyström's median answer may be from the stored one

    rows: Array
    nystrom: Array
    dnn: Array | None

    def reproduced_by(self, engine: Engine, preprocessing: Preprocessing, centre: Array, spread: float) -> bool:
        stored, tolerance = (self.dnn, _NETWORK_TOLERANCE) if engine.name == "dnn" else (self.nystrom, self.tolerance)
        if stored is None:
            return True
        apart = np.linalg.norm(engine.place(Queries(self.rows, preprocessing)).embeddings - stored, axis=1)
        # On another processor a tie may fall the other way for a row or two; a real fault moves most rows.
        return bool(np.median(apart) <= tolerance * spread + _ROUNDING * np.linalg.norm(centre))
