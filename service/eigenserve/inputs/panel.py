"""Placing a cell of which only a panel of genes was measured, by what each gene says about the axes."""

from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.matrices import Sparse

_ALIKE = 10  # reference cells that supply what a panel cannot show; from 5 to 20 did as well
_BLOCK = 256  # rows compared with those cells at once


@dataclass(frozen=True)
class Factors:
    """A factor model of every gene, variable or not: its standardised value = loadings · axes + noise."""

    genes: Array  # (g,) the columns that vary
    means: Array  # (g,) of the normalised values
    gains: Array  # (g,)
    caps: Array  # (g,)
    loadings: Array  # (g, axes)
    noise: Array  # (g,) variances
    variances: Array  # (axes,)
    cells: Array  # (sampled, axes) of the reference

    def place(self, rows: Sparse, measured: Array) -> tuple[Array, float]:
        """The axes of normalised rows in which a mask of columns was `measured`, and the share that stays unknown.

        With the panel's loadings W and noise Ψ, and J = Wᵀ Ψ⁻¹ W, a row z is expected at z Ψ⁻¹ W C, give or take
        C = (J + variances⁻¹)⁻¹. That draws every row towards the centre, and so away from the rare types. The
        reference cells that the panel would put in the same place show by how much, and it is added back.
        """
        own = np.flatnonzero(measured[self.genes])
        loadings = self.loadings[own].astype(np.float64)
        weighted = loadings / self.noise[own, None]
        information = loadings.T @ weighted
        doubt = np.linalg.inv(information + np.diag(1 / self.variances))

        chosen, gains = rows[:, self.genes[own]], self.gains[own]
        chosen.data = np.minimum(chosen.data, self.caps[own][chosen.indices]) * gains[chosen.indices]
        axes = (chosen @ weighted - self.means[own] * gains @ weighted) @ doubt

        seen = self.cells @ (information @ doubt)
        hidden, lengths, count = self.cells - seen, squared_norms(seen), min(_ALIKE, len(seen))
        for part in spans(len(axes), _BLOCK):
            alike = np.argpartition(lengths - 2 * axes[part] @ seen.T, count - 1, axis=1)[:, :count]
            axes[part] += hidden[alike].mean(axis=1)
        # An axis moves squared distances by its variance squared, so the many that hold only noise count for little.
        return axes, float(np.diag(doubt) @ self.variances / (self.variances @ self.variances))
