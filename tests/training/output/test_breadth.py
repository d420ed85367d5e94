"""Nyström's measured search, against one that looks at every row."""

from dataclasses import replace

import numpy as np
import pytest

from eigenserve.arrays import nrmse
from eigenserve.engines.attachment import Breadth
from eigenserve.engines.nystrom import Nystrom
from eigenserve_train.output import breadth
from support import fit, series, sheet


def moved(model, rows, by):
    """How far the answers under that breadth lie from those of an exhaustive search."""
    ours, points = model.nystrom, model.checked(rows).points
    found, exact = (
        Nystrom(ours.index, replace(ours.rule, breadth=each), ours.extension)(points)
        for each in (by, Breadth(600, ours.index.size, plain=True))
    )
    return nrmse(found, exact)


@pytest.fixture(scope="module")
def recording():
    return fit(series(8000, 0.8)[:, :8], dim=5, neighbors=15)


def test_a_second_recording_is_moved_by_no_more_than_the_tolerance(recording):
    chosen, new = recording.nystrom.rule.breadth, series(2000, 0.8, seed=1)[:, :8]
    assert chosen.probes < recording.nystrom.index.lists.probes
    assert moved(recording, new, chosen) < 1.5 * breadth.TOLERANCE
    assert moved(recording, new, Breadth(17, 1)) > 2 * breadth.TOLERANCE


def test_training_rows_return_and_no_row_depends_on_its_batch(recording):
    rows = np.vstack([series(8000, 0.8)[:40], series(40, 0.8, seed=2)])[:, :8]
    batch = recording.embed(rows, "nystrom").embeddings
    assert np.array_equal(batch, np.vstack([recording.embed(row, "nystrom").embeddings for row in rows]))
    assert nrmse(batch[:40], recording.coordinates[:40]) < 0.01


def test_it_grows_where_the_usual_search_would_move_the_answers_too_far(monkeypatch):
    monkeypatch.setattr(breadth, "TOLERANCE", 1e-5)
    nystrom = fit(series(6000, 0), dim=5).nystrom
    assert nystrom.rule.breadth.probes > nystrom.index.lists.probes


def test_a_small_reference_is_searched_whole():
    nystrom = fit(sheet(500), dim=2).nystrom
    assert nystrom.rule.breadth.probes == len(nystrom.index.lists.centres)


@pytest.mark.parametrize(("others", "width"), [(3000, 60), (1000, 150)])
def test_a_tight_clump_is_not_crowded_out_by_rows_with_wide_radii(others, width):
    """Rows around each clump have it as their nearest neighbours, but its radii are next to nothing."""
    random = np.random.default_rng(0)
    clumps = random.normal(size=(10, width))

    def around(count, spread):
        return clumps[random.integers(len(clumps), size=count)] + spread * random.normal(size=(count, width))

    known = np.vstack([random.normal(size=(others, width)), around(300, 0.2), around(300, 1.1)])
    model = fit(known, dim=5, neighbors=15)
    chosen, new = model.nystrom.rule.breadth, around(300, 1.1)
    assert chosen.plain
    assert moved(model, new, chosen) < moved(model, new, replace(chosen, plain=None)) / 2
