"""The screen's two models of the data: centres that cover it, and Gaussian components for it and for its faults."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.outliers.screen import Centres, Screen, compressed, features
from eigenserve.search.lists import nearest_centres
from eigenserve_train.data.pca import principal_axes

_AXES, _ROWS_PER_AXIS, _AXIS_ROWS = 64, 8, 5000

_CENTRES_PER_COLUMN, _CENTRES = 8, (256, 1024)  # wide rows cost more to project, so more centres add little
_EVERY_ROW_COST, _CENTRE_COST = 2**16, 16
"""Every row is a centre while that takes no more products than this, with 16 for each centre beside its axes.

It matters on thin, narrow data, where k-means leaves rows farther from their centre than strangers are from the data.
"""
_REMOTE_SHARE = 1 / 16  # of the centres go to the rows that k-means left farthest, so that a rare kind has one

_REAL_COMPONENTS, _FAULT_COMPONENTS, _COMPONENT_ROWS = 40, 4, 40
_REAL_ROWS, _FAULT_ROWS = 6000, 500
_SHRUNK = 0.4  # a fault that scales rows down leaves at most this much of them
_ENLARGED = 10.0  # a fault that scales rows up
_ROUNDS = 4  # of k-means, and of hard EM
_PRIOR_ROWS = 2  # a component's variances are drawn towards those of all components, as if by this many rows
_LEAST_VARIANCE = 1e-4  # of the median axis
_RESOLUTION = 1e-10  # expanding a square far from the centre loses digits; no variance may be finer than what is left
_RESIDUAL_FLOOR = 10  # the residual adds up the rounding of many axes
_BLOCK = 1024  # rows
_KNEE = 1e3  # times a typical row's largest value; its square still leaves float64 ten digits


@dataclass(frozen=True)
class Covering:
    """A screen before its thresholds are known."""

    axes: Array  # (width, m)
    centres: Array  # (centres, m)
    real: Array  # (2m + 2, components): each component's weights on `features`, then its offset
    faults: Array
    knee: float | None

    def scores(self, scaled: Array) -> Array:
        """(2, n): the squared distance to the nearest centre, and how much better a fault explains the row."""
        scaled = compressed(scaled, _KNEE)
        projected, energy = scaled @ self.axes, squared_norms(scaled)
        featured = features(projected, energy)
        faulty = _costs(self.real, featured).min(axis=1) - _costs(self.faults, featured).min(axis=1)
        return np.stack([np.maximum(_nearest(projected, self.centres) + energy, 0), faulty])

    def screen(self, limit: float, margin: float, steepness: float, zero: float) -> Screen:
        """With novelty = max(squared distance / limit − 1, steepness · (fault score − margin)) − zero."""
        components, real = steepness * np.hstack([self.real, self.faults]), self.real.shape[1]
        components[-1, real:] += steepness * margin + zero
        offsets = squared_norms(self.centres) / limit - 1 - zero
        centres = Centres(-2 * self.centres.T.copy() / limit, offsets, 1 / limit)
        return Screen(self.axes, components[:-1], components[-1], real, centres, self.knee)


def cover(rows: Array, preprocessing: Preprocessing, size: int, seed: int, *, projected: bool) -> Covering:
    """`rows` are distinct and in random order, so that the first few are a fair sample.

    The covering is as fine as suits `size` rows. Scores compare only between coverings of one size.

    Rows that the encoding has `projected` are not the user's columns, and new ones lie nearer to the centre than those
    that the axes were fitted on. They would pass for scaled down, so their only fault is to be scaled up.
    """
    scaled = compressed(preprocessing.scale(rows), _KNEE)
    axes, variances = principal_axes(scaled[:_AXIS_ROWS], int(np.clip(size // _ROWS_PER_AXIS, 1, _AXES)), seed)
    floor = _LEAST_VARIANCE * float(np.median(variances)) + _RESOLUTION
    if projected:
        faults: Iterable[Array] = [_ENLARGED * scaled[:_FAULT_ROWS]]
    else:
        faults = _faults(rows[:_FAULT_ROWS].astype(np.float64), preprocessing, np.random.default_rng(seed))
    count = int(np.clip(_CENTRES_PER_COLUMN * len(axes), *_CENTRES))
    if size * (axes.shape[1] + _CENTRE_COST) <= _EVERY_ROW_COST:
        count = size
    components = max(1, size // _COMPONENT_ROWS)
    return Covering(
        axes,
        _centres(scaled @ axes, count),
        _fit_components(scaled[:_REAL_ROWS], axes, min(components, _REAL_COMPONENTS), floor),
        np.hstack(
            [
                _fit_components(compressed(fault, _KNEE), axes, min(components, _FAULT_COMPONENTS), floor)
                for fault in faults
            ]
        ),
        _KNEE if np.abs(scaled).max() > _KNEE else None,
    )


def _centres(projected: Array, count: int) -> Array:
    """k-means from the first rows, and then the rows that it left farthest. Few enough rows are their own centres."""
    if len(projected) <= count:
        return projected
    remote = int(_REMOTE_SHARE * count)
    means = projected[: count - remote]
    for _ in range(_ROUNDS):
        means = _means(projected, np.unique(nearest_centres(projected, means), return_inverse=True)[1])
    centres = list(means)
    gaps = _nearest(projected, np.array(centres)) + squared_norms(projected)
    for _ in range(remote):
        centres.append(projected[gaps.argmax()])
        gaps = np.minimum(gaps, squared_norms(projected - centres[-1]))
    return np.array(centres)


def _nearest(projected: Array, centres: Array) -> Array:
    """The least ‖c‖² − 2 p·c, which is the squared distance less the row's own squared length."""
    lengths, doubled = squared_norms(centres), 2 * centres.T
    return np.concatenate([(lengths - projected[part] @ doubled).min(axis=1) for part in spans(len(projected), _BLOCK)])


def _means(values: Array, component: Array) -> Array:
    """(components, columns), where no component is empty."""
    sizes = np.bincount(component)
    totals = np.add.reduceat(values[np.argsort(component, kind="stable")], np.cumsum(sizes) - sizes)
    return np.asarray(totals / sizes[:, None])


def _faults(rows: Array, preprocessing: Preprocessing, random: np.random.Generator) -> Iterator[Array]:
    """The faults that distance misses, scaled: noise, columns out of order, a flipped sign and smaller units."""
    scaled = preprocessing.scale(rows)
    yield random.normal(scaled.mean(axis=0), scaled.std(axis=0), rows.shape)
    for fault in random.permuted(rows, axis=1), -rows, rows * random.uniform(0, _SHRUNK, (len(rows), 1)):
        usable = ~preprocessing.out_of_range(fault).any(axis=1)
        if usable.any():
            yield preprocessing.scale(fault[usable])


def _costs(components: Array, featured: Array) -> Array:
    return np.asarray(featured @ components[:-1] + components[-1])


def _fit_components(scaled: Array, axes: Array, most: int, floor: float) -> Array:
    """Diagonal Gaussians by hard EM, each with a gamma law for the squared residual r off the axes.

    A component's cost is Σ [(p − mean)² / variance + log variance] + freedom · (r / spread + log spread), with
    r = ‖x‖² − Σ p².
    """
    # scikit-learn's `GaussianMixture` has no law for r, is slower for as many rounds, and takes a second to import.
    (width, count), projected, energy = axes.shape, scaled @ axes, squared_norms(scaled)
    featured, residual = features(projected, energy), np.maximum(energy - squared_norms(projected), 0)
    freedom = min(max(width - count, 1), count) / 2  # residuals are correlated, so not every column counts
    component = nearest_centres(projected, projected[:most])
    for _ in range(_ROUNDS):
        component = np.unique(component, return_inverse=True)[1]  # a component may have lost all its rows
        sizes, means = np.bincount(component)[:, None], _means(projected, component)
        mean_energy, mean_residual = _means(np.column_stack([energy, residual]), component).T
        least = floor + _RESOLUTION * mean_energy
        deviations = (projected - means[component]) ** 2
        pooled = sizes * _means(deviations, component) + _PRIOR_ROWS * deviations.mean(axis=0)
        variances = pooled / (sizes + _PRIOR_ROWS) + least[:, None]
        spread = mean_residual + _RESIDUAL_FLOOR * least

        on_energy = freedom / spread
        on_squares, on_coordinates = 1 / variances.T - on_energy, -2 * (means / variances).T
        offsets = (means**2 / variances + np.log(variances)).sum(axis=1) + freedom * np.log(spread)
        components = np.vstack([on_squares, on_coordinates, on_energy, offsets])
        component = _costs(components, featured).argmin(axis=1)
    return components
