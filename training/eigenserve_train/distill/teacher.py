"""The network's lessons: exact coordinates for real rows, and Nyström's for synthetic rows near them."""

import numpy as np

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.cpus import available_cpus, in_chunks
from eigenserve.engines.nystrom import Nystrom
from eigenserve_train.data.pca import principal_axes
from eigenserve_train.methods.base import Embedding

MAX_INPUTS = 160
"""Wider points enter the network through this many principal axes."""
WHITENING = 0.25

_REAL_ROWS = 1_000_000


class Teacher:
    """Gives (inputs, targets) pairs, both scaled to a mean square of about 1, that never touch a withheld row."""

    def __init__(self, nystrom: Nystrom, neighbors: Array, embedding: Embedding, seed: int) -> None:
        self._nystrom, self._neighbors, self._coordinates = nystrom, neighbors, embedding.coordinates
        self._random, index = np.random.default_rng([seed, 1]), nystrom.index
        withheld = max(1, min(index.size // 10, 4000))
        order = self._random.choice(index.size, min(index.size, withheld + _REAL_ROWS), replace=False)
        self.withheld, self.taught = np.sort(order[:withheld]), np.sort(order[withheld:])
        self._is_withheld = np.zeros(index.size, bool)
        self._is_withheld[self.withheld] = True

        sample = index.points(order[withheld : withheld + max(2000, min(20_000, 2**24 // index.width))])
        axes, variances = principal_axes(sample, MAX_INPUTS, seed)
        axes = axes / np.maximum(variances, 1e-3 * variances.mean() + 1e-30) ** WHITENING
        projected = sample @ axes
        self.axes = (axes / (np.sqrt(np.quantile(squared_norms(projected), 0.6) / axes.shape[1]) or 1)).astype(
            np.float32
        )
        self.shift = self._coordinates.mean(axis=0, dtype=np.float64)
        self.scale = float(np.sqrt(self._coordinates.var(axis=0, dtype=np.float64).mean())) or 1.0

    def real(self, ids: Array) -> tuple[Array, Array]:
        inputs = np.vstack([self._nystrom.index.points(ids[part]) @ self.axes for part in spans(len(ids), 8192)])
        return inputs, self._targets(self._coordinates[ids])

    def synthetic(self, count: int, odds: Array | None = None) -> tuple[Array, Array]:
        """Rows around taught rows drawn with the given odds.

        Each is x + s (a − x) + t (b − c), for neighbours a, b and c of x. A plain blend of two rows would lie nearer
        to the data than new rows do, and never beyond its edge.
        """
        parents = self._random.choice(self.taught, count, p=None if odds is None else odds / odds.sum())
        parents.sort()  # equal parents search the same part of the index
        others = self._neighbors[parents, self._random.integers(self._neighbors.shape[1], size=(3, count))]
        others = np.where(self._is_withheld[others], parents, others)

        along, across = self._random.uniform([[-0.3], [0.2]], [[0.6], [1.0]], (2, count)).astype(np.float32)[..., None]

        def label(part: slice) -> tuple[Array, Array]:
            x, (a, b, c) = self._nystrom.index.points(parents[part]), self._nystrom.index.points(others[:, part])
            points = x + along[part] * (a - x) + across[part] * (b - c)
            return points @ self.axes, self._targets(self._nystrom(points))

        inputs, targets = zip(*in_chunks(label, count, 512, available_cpus()), strict=True)
        return np.vstack(inputs), np.vstack(targets)

    def _targets(self, coordinates: Array) -> Array:
        return np.asarray((coordinates - self.shift) / self.scale, np.float32)
