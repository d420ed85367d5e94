"""The network's size and training budget. They follow from counts, never from a clock, so one seed gives one model."""

from dataclasses import dataclass, replace

import numpy as np

from eigenserve.arrays import Array
from eigenserve_train.config import Settings
from eigenserve_train.outliers.groups import Groups

FULL_ROWS = 100_000
"""From this many distinct rows on, an effort spends its whole budget."""

_EFFORTS = {  # width, depth, steps, synthetic rows
    "quick": (160, 5, 6_000, 200_000),
    "normal": (160, 6, 15_000, 560_000),
    "high": (288, 6, 60_000, 2_800_000),
}
_KERNEL_EFFORTS = {"quick": (512, 1000), "normal": (1024, 1400), "high": (2048, 4000)}  # landmarks, steps
_ROWS_PER_LANDMARK = 8  # at the least
_BRIEF_STEPS, _BRIEF_SYNTHETIC = 2, 1 / 12  # times the kernel network's steps; a share of the synthetic rows
_WIDTH_POWER, _STEPS_POWER, _SYNTHETIC_POWER = 0.2, 0.5, 0.7  # how each shrinks with the rows
_WIDTH_STEP = 32  # whole vector registers
_LEAST_STEPS, _LEAST_SYNTHETIC = 400, 2000
_BATCHES = {0: 128, 1000: 256, 8000: 512}  # from so many rows on
_PLAIN_COLUMNS, _PLAIN_NEIGHBORS, _COLUMNS_POWER = 64, 30, 0.7  # past these, a label's search costs more
_WIDE_COLUMNS, _WIDE_STEPS = 128, 0.8  # leaves time for the slower graph and labels
_RATE = 6e-3  # at the size of `quick`; it falls for a wider network and a longer run

_WITHHELD_ROWS, _WITHHELD_SHARES = 8000, (0.02, 0.2)
_ENOUGH_ROWS, _ENOUGH_GROUPS = 400, 6  # to fix the level of the error bars to about a tenth
_MOST_FOLDS, _REFOLDED_ROWS = 3, 5000  # each fold costs a network, which only small data can afford


@dataclass(frozen=True)
class Recipe:
    width: int
    depth: int
    steps: int
    batch: int
    synthetic: int
    pretrain: bool
    landmarks: int  # of the kernel network; 0 where it is not tried
    kernel_steps: int

    @property
    def brief(self) -> "Recipe":
        """For a layered network that costs about as much as the kernel network."""
        steps = min(self.steps, _BRIEF_STEPS * self.kernel_steps)
        return replace(self, steps=steps, synthetic=max(_LEAST_SYNTHETIC, int(_BRIEF_SYNTHETIC * self.synthetic)))

    @property
    def rate(self) -> float:
        width, _, steps, _ = _EFFORTS["quick"]
        return float(_RATE * min(1, width / self.width * (steps / self.steps) ** 0.25))


def choose_recipe(settings: Settings, rows: int, columns: int) -> Recipe:
    width, depth, steps, synthetic = _EFFORTS[settings.effort]
    share = min(1.0, rows / FULL_ROWS)
    label_cost = max(1.0, columns / _PLAIN_COLUMNS) ** _COLUMNS_POWER * max(1.0, settings.k / _PLAIN_NEIGHBORS)
    landmarks, kernel_steps = _KERNEL_EFFORTS[settings.effort]
    both = columns > _WIDE_COLUMNS and not (settings.hidden or settings.pretrain)  # those two ask for layers
    return Recipe(
        width=settings.hidden or _WIDTH_STEP * int(np.ceil(width * share**_WIDTH_POWER / _WIDTH_STEP)),
        depth=depth,
        steps=max(_LEAST_STEPS, int(steps * share**_STEPS_POWER * (_WIDE_STEPS if columns > _WIDE_COLUMNS else 1))),
        batch=max(batch for least, batch in _BATCHES.items() if rows >= least),
        synthetic=max(_LEAST_SYNTHETIC, int(synthetic * share**_SYNTHETIC_POWER / label_cost)),
        pretrain=settings.pretrain,
        landmarks=min(landmarks, rows // _ROWS_PER_LANDMARK) if both else 0,
        kernel_steps=max(_LEAST_STEPS, int(kernel_steps * share**_STEPS_POWER)),
    )


def choose_folds(groups: Groups, seed: int) -> list[Array]:
    """Masks of the points to try a network on: one fold, or on small data as many as give enough evidence."""
    rows = len(groups.position)
    share = np.clip(_WITHHELD_ROWS / rows, *_WITHHELD_SHARES) * groups.run / (groups.run + 2 * groups.reach)
    folds = sorted(groups.folds(round(1 / share), seed), key=lambda fold: abs(fold.mean() - share))
    for count in range(1, _MOST_FOLDS if rows <= _REFOLDED_ROWS else 1):
        tried = np.any(folds[:count], axis=0)
        if tried.sum() >= _ENOUGH_ROWS * groups.copies and len(np.unique(groups.number[tried])) >= _ENOUGH_GROUPS:
            return folds[:count]
    return folds[: _MOST_FOLDS if rows <= _REFOLDED_ROWS else 1]
