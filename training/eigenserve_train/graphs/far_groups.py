"""Small groups of rows that lie far from all the others. Eigenvectors and t-SNE would both put them among the rest."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.search.index import Index
from eigenserve_train.graphs.base import Graph
from eigenserve_train.search.corpus import Corpus

FAR = 1.5
"""A group is far if the gap to its nearest outside row is this many times as wide as that row's neighbourhood,
and as the usual one: in a dense region, ordinary rows stand out too.
"""
GAPS = 0.25, 1.25
"""The least and the most gap that a far group is given, in RMS radii of the rest. Between them it has the input's."""

_LEAST_ROWS, _MOST_SHARE = 3, 0.05  # fewer rows are outliers, and more get an eigenvector of their own
_MOST_GROUPS, _MOST_TOGETHER = 32, 0.25  # where over this share of the rows is in small groups, there is no "rest"
_WITNESSES = 5  # rows that a neighbourhood's width is the median of
_MOST_TRIED = 1000  # candidates, since each takes a search
_NUDGE = 1e-3  # of the RMS radius: a group at the very middle has no outward direction of its own
_SAMPLE_ROWS = 2000  # that the input's RMS radius is measured on
_BLOCK_VALUES = 2**20  # of offsets that are held at once


@dataclass(frozen=True)
class FarGroups:
    """Each group has a ball that holds all of its points and no other."""

    of_point: Array  # (n,) its group, or −1
    centres: Array  # (groups, axes)
    radii: Array  # (groups,)
    gaps: Array  # (groups,) from the centre to the nearest outside point, in RMS radii of the rest
    by_balls: bool  # new rows are vectors too, and so can be looked for in the balls

    def __len__(self) -> int:
        return len(self.radii)


def find_far_groups(graph: Graph, corpus: Corpus) -> FarGroups:
    """The largest `_MOST_GROUPS` of them. There are none where the distances across a gap are not known."""
    if (index := corpus.vectors) is None:
        return FarGroups(np.full(corpus.size, -1, np.int32), np.empty((0, 0)), np.empty(0), np.empty(0), False)
    everyone = np.arange(index.size)
    reach = index.between(everyone, graph.neighbors[:, -1:])[:, 0]
    # A matching forces a long edge on an ordinary row too, so a neighbourhood's width is its nearest rows' usual one.
    width = np.median(reach[graph.neighbors[:, :_WITNESSES]], axis=1)
    usual = np.median(width)
    of_point, balls = np.full(index.size, -1, np.int32), list[Array]()
    for members in _candidates(graph, index, reach, width)[:_MOST_TRIED]:
        points = index.points(members)
        centre = points.mean(axis=0, dtype=np.float64)
        near = index.search(centre[None].astype(np.float32), len(members) + 1).ids[0]
        outsider = near[~np.isin(near, members)][0]
        outside = index.points(outsider[None])[0]
        inner, outer = np.sqrt(squared_norms(points - centre).max()), np.sqrt(squared_norms(outside - centre))
        gap = np.sqrt(squared_norms(points - outside).min())
        if inner < outer and gap > FAR * max(width[outsider], usual) and len(balls) < _MOST_GROUPS:
            of_point[members] = len(balls)
            balls.append(np.append(centre, [(inner + outer) / 2, outer]))
    table, rest = np.reshape(balls, (-1, index.width + 2)), np.flatnonzero(of_point < 0)
    size = _rms_radius(index.points(rest[:: 1 + len(rest) // _SAMPLE_ROWS]))
    return FarGroups(of_point, table[:, :-2], table[:, -2], table[:, -1] / size, isinstance(corpus.index, Index))


def shifts_apart(coordinates: Array, groups: FarGroups, seed: int) -> Array:
    """(groups, dim): what to add to each group so that it has its gap around it. One that has it already stays."""
    rest = groups.of_point < 0
    middle, size = coordinates[rest].mean(axis=0, dtype=np.float64), _rms_radius(coordinates[rest])
    placed, shifts = coordinates.copy(), np.zeros((len(groups), coordinates.shape[1]), np.float32)
    nudges = np.random.default_rng(seed).normal(scale=_NUDGE * size, size=shifts.shape)
    for group, gap in enumerate(size * np.clip(groups.gaps, *GAPS)):
        members = groups.of_point == group
        centre = placed[members].mean(axis=0, dtype=np.float64)
        outward = centre - middle + nudges[group]
        outward /= np.linalg.norm(outward)
        shifts[group] = outward * _way_out(placed, ~members, centre, outward, gap + _rms_radius(placed[members]))
        placed[members] += shifts[group]
    return shifts


def _way_out(points: Array, counted: Array, start: Array, direction: Array, gap: float) -> float:
    """How far to go from `start` to be past the last of the `counted` points that comes within `gap` of the way."""
    crowded, way = False, 0.0
    for part in spans(len(points), 1 + _BLOCK_VALUES // points.shape[1]):
        offsets = points[part][counted[part]] - start
        squares, along = squared_norms(offsets), offsets @ direction
        room = gap**2 - (squares - along**2)
        crowded |= bool((squares < gap**2).any())
        way = (along[room > 0] + np.sqrt(room[room > 0])).max(initial=way)
    return way if crowded else 0.0


def _candidates(graph: Graph, index: Index, reach: Array, width: Array) -> list[Array]:
    """The small components, largest first, and the groups that only long edges join to a large one.

    A group with fewer rows than each must choose has to reach across its gap, and so stands out by its `reach`.
    """
    reaching = np.flatnonzero(reach > FAR * width[graph.neighbors[:, -1]])
    starts, ends = np.repeat(reaching, graph.neighbors.shape[1]), graph.neighbors[reaching].ravel()
    inward = np.isin(ends, reaching)
    starts, ends = starts[inward], ends[inward]
    short = FAR * index.between(starts, ends[:, None])[:, 0] < reach[starts]
    links = csr_array((np.ones(short.sum()), (starts[short], ends[short])), shape=(index.size, index.size))

    label, most = graph.component.astype(np.int64), _MOST_SHARE * index.size
    attached = reaching[graph.sizes[label[reaching]] > most]
    label[attached] = len(graph.sizes) + connected_components(links, directed=False)[1][attached]
    sizes = np.bincount(label)
    small = np.flatnonzero((sizes >= _LEAST_ROWS) & (sizes <= most))
    if sizes[small].sum() > _MOST_TOGETHER * index.size:
        return []
    order, ends = np.argsort(label, kind="stable"), np.cumsum(sizes)
    return [order[ends[at] - sizes[at] : ends[at]] for at in small[np.argsort(-sizes[small], kind="stable")]]


def _rms_radius(points: Array) -> float:
    return float(np.sqrt(points.var(axis=0, dtype=np.float64).sum()))
