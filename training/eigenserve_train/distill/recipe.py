"""The network's size and training budget. They follow from counts, never from a clock, so one seed gives one model."""

from dataclasses import dataclass

import numpy as np

from eigenserve_train.config import Settings

FULL_ROWS = 100_000
"""From this many distinct rows on, an effort spends its whole budget."""

_EFFORTS = {  # width, depth, steps, synthetic rows
    "quick": (160, 5, 6_000, 200_000),
    "normal": (192, 6, 26_000, 800_000),
    "high": (288, 6, 60_000, 2_800_000),
}


@dataclass(frozen=True)
class Recipe:
    width: int
    depth: int
    steps: int
    batch: int
    synthetic: int
    pretrain: bool

    @property
    def rate(self) -> float:
        return float(min(6e-3, 6e-3 * (160 / self.width) * (6000 / self.steps) ** 0.25))


def choose_recipe(settings: Settings, rows: int, columns: int) -> Recipe:
    width, depth, steps, synthetic = _EFFORTS[settings.effort]
    share = min(1.0, rows / FULL_ROWS)
    # Labelling a synthetic row means a search, whose cost grows with the columns and the neighbours.
    cost = max(1.0, columns / 64) ** 0.7 * max(1.0, settings.k / 30)
    wide = 0.8 if columns > 128 else 1.0  # leaves time for the slower graph and labels
    return Recipe(
        width=settings.hidden or 32 * int(np.ceil(width * share**0.2 / 32)),
        depth=depth,
        steps=max(400, int(steps * share**0.5 * wide)),
        batch=512 if rows > 1000 else 128,
        synthetic=max(2000, int(synthetic * share**0.7 / cost)),
        pretrain=settings.pretrain,
    )
