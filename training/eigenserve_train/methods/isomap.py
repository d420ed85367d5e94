"""Isomap (Tenenbaum et al., 2000) with landmarks, so that no n × n table exists."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.sparse.csgraph import dijkstra, reverse_cuthill_mckee

from eigenserve.arrays import spans
from eigenserve.engines.extensions import Geodesic
from eigenserve.errors import InputError
from eigenserve_train.data.pca import signs
from eigenserve_train.graphs.lengths import edge_lengths
from eigenserve_train.methods.base import Embedding, Method, Problem, option

_SOURCES = 16  # landmarks whose float64 paths are held at once
_NOTHING = 1e-9  # a variance under this share of the first is rounding


@dataclass(frozen=True)
class Isomap(Method):
    name = "isomap"
    spectrum_title = "Variance, of the first"
    spectrum_meaning = "Each coordinate's variance beside the first's. Where it falls to 0, the data has no more."
    default_neighbors = 10  # one edge across a fold spoils every path

    landmarks: int = option(256, "rows that the paths are measured to")

    def embed(self, problem: Problem) -> Embedding:
        """Classical MDS of the landmarks' geodesics; every row is then placed by its geodesics to them."""
        if self.landmarks <= problem.dim:
            raise InputError(f"--landmarks {self.landmarks} is too few for --dim {problem.dim}; raise it")
        lengths = edge_lengths(problem.graph, problem.corpus)
        size = lengths.shape[0]
        drawn = np.random.default_rng(problem.seed).permutation(size)[: self.landmarks]
        landmarks = np.sort(np.argsort(problem.corpus.order)[drawn])  # the same rows, however an index orders them
        order = reverse_cuthill_mckee(lengths, symmetric_mode=True)  # for the cache
        lengths, position = lengths[order][:, order], np.argsort(order)
        geodesics = np.empty((size, len(landmarks)), np.float32)
        for part in problem.corpus.progress.track(list(spans(len(landmarks), _SOURCES)), "geodesics"):
            geodesics[order, part] = dijkstra(lengths, indices=position[landmarks[part]]).T

        squares = geodesics[landmarks].astype(np.float64) ** 2
        means = squares.mean(axis=0)
        gram = (means + means[:, None] - squares - means.mean()) / 2
        values, vectors = scipy.linalg.eigh(gram, subset_by_index=(len(gram) - problem.dim, len(gram) - 1))
        values, vectors = values[::-1], vectors[:, ::-1] * signs(vectors[:, ::-1])
        real = values > _NOTHING * values[0]  # the data may have fewer dimensions than were asked for
        projection = -vectors / 2 * real / np.sqrt(np.where(real, values, 1)) * problem.length
        extension = Geodesic(geodesics, projection, -means @ projection, interpolating=True)
        residual = np.linalg.norm(gram @ vectors - vectors * values, axis=0).max() / values[0]
        return Embedding(extension.coordinates, extension, (values / values[0]).tolist(), float(residual))
