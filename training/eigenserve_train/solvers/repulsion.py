"""t-SNE's repulsion between all pairs of rows: summed, or as a convolution on a grid (after Linderman et al., 2019).

A place on the map is a complex number. With q = 1 / (1 + |zᵢ − zⱼ|²), row i is pushed by Σⱼ q² (zᵢ − zⱼ) / Z, where
Z is the sum of q over all pairs.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft
from scipy.sparse import csr_array

from eigenserve.arrays import Array

_SUMMED_ROWS = 500  # up to here, the exact sum is also the faster
_COARSEST = 0.5  # between nodes: q falls to a half over twice this
_FEWEST_NODES = 128  # along a side, so a small layout gets a finer grid
_SLACK = 1.1  # a grid is this much wider than the layout, so that it serves for several steps


class Repulsion:
    """(n,) complex64 forces for one layout after another. It keeps a grid while that fits."""

    _grid: "_Grid | None" = None

    def __call__(self, places: Array) -> Array:
        if len(places) <= _SUMMED_ROWS:
            return _summed(places)
        if not (self._grid and self._grid.fits(places)):
            self._grid = _Grid.around(places)
        return self._grid.repulsion(places)


def _summed(places: Array) -> Array:
    x, y = (axis[:, None] - axis for axis in (places.real.copy(), places.imag.copy()))
    q = 1 / (1 + x * x + y * y)
    np.fill_diagonal(q, 0)
    return np.asarray((np.einsum("ij,ij,ij->i", q, q, x) + 1j * np.einsum("ij,ij,ij->i", q, q, y)) / q.sum())


@dataclass(frozen=True)
class _Grid:
    nodes: int  # along each side
    spacing: float
    push: Array  # (2, ...) the transforms of q² x and q² y
    likeness: Array  # the transform of q, weighted so that its product with a power spectrum sums to Σ q

    @classmethod
    def around(cls, places: Array) -> Self:
        width = _SLACK * _extent(places)
        nodes = fft.next_fast_len(max(_FEWEST_NODES, int(width / _COARSEST) + 2), real=True)
        spacing, size = width / (nodes - 1), 2 * nodes  # padded, since the transform wraps around
        offsets = (fft.fftfreq(size) * size * spacing).astype(np.float32)
        x, y = offsets[:, None], offsets
        q = 1 / (1 + x**2 + y**2)
        # Spreading the rows and reading the forces back each blur by sinc² along each axis. This undoes both.
        blur = (np.sinc(fft.fftfreq(size)[:, None]) * np.sinc(fft.rfftfreq(size))).astype(np.float32) ** 4
        likeness = fft.rfft2(q).real / blur
        likeness[:, 1:-1] *= 2  # a real transform leaves out these columns' mirror images
        return cls(nodes, spacing, fft.rfft2(np.stack([q * q * x, q * q * y])) / blur, likeness / size**2)

    def fits(self, places: Array) -> bool:
        return 1 < (self.nodes - 1) * self.spacing / _extent(places) < _SLACK**2

    def repulsion(self, places: Array) -> Array:
        """Each row is shared among the four nodes around it, and takes its force from them."""
        count, nodes, size = len(places), self.nodes, 2 * self.nodes
        (u, row), (v, column) = (self._position(axis) for axis in (places.real, places.imag))
        first = row * nodes + column
        corners = np.stack([first, first + 1, first + nodes, first + nodes + 1], axis=1)
        shares = np.stack([(1 - u) * (1 - v), (1 - u) * v, u * (1 - v), u * v], axis=1)
        starts = np.arange(0, 4 * count + 1, 4, dtype=np.int32)
        spread = csr_array((shares.ravel(), corners.ravel(), starts), shape=(count, nodes**2))
        density = (np.ones(count, np.float32) @ spread).reshape(nodes, nodes)
        # One axis at a time, which skips the padding.
        spectrum = fft.fft(fft.rfft(density, size), size, axis=0)
        field = fft.irfft(fft.ifft(self.push * spectrum, axis=1, overwrite_x=True)[:, :nodes])[:, :, :nodes]
        total = (self.likeness * np.abs(spectrum) ** 2).sum(dtype=np.float64) - count  # no row is its own pair
        return np.asarray((spread @ field[0].ravel() + 1j * (spread @ field[1].ravel())) / float(total))

    def _position(self, axis: Array) -> tuple[Array, Array]:
        """How far past a node each row lies, as a share of the spacing, and that node."""
        along = (axis - axis.min()) / self.spacing
        node = np.minimum(np.floor(along), self.nodes - 2)
        return along - node, node.astype(np.int32)


def _extent(places: Array) -> float:
    return float(max(np.ptp(places.real), np.ptp(places.imag)))
