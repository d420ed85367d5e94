import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from eigenserve.errors import InputError, UnavailableError
from support import TRAINED, close, fit, sheet

ENGINES = ["auto", "dnn", "nystrom"]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_row_does_not_depend_on_its_batch(model, unseen, engine):
    rows = np.vstack([unseen[:2], -unseen[2]])
    crowd = np.random.default_rng(0).permutation(np.tile(unseen, (13, 1)))[:4997]
    together, crowded = model.embed(rows, engine), model.embed(np.vstack([crowd, rows]), engine)
    for at, row in enumerate(rows, -len(rows)):
        alone = model.embed(row, engine)
        for other in together, crowded:
            assert np.linalg.norm(alone.embeddings[0] - other.embeddings[at]) <= 1e-4 * model.spread
            assert (alone.engines[0], alone.outlier[0]) == (other.engines[at], other.outlier[at])


def test_nystrom_returns_training_rows_with_no_lookup(model, seen):
    close(model.embed(seen, "nystrom").embeddings, model.coordinates, 1e-3)
    moved = model.embed(seen + 1e-4, "nystrom").embeddings
    close(moved, model.coordinates, 1e-3)
    # A lookup of the nearest row would answer a small step with no movement at all, or with a jump.
    step = np.random.default_rng(0).normal(size=seen.shape)
    start, short, long = (model.embed(seen + size * step, "nystrom").embeddings for size in (0, 0.01, 0.02))
    ratios = np.linalg.norm(long - start, axis=1) / np.maximum(np.linalg.norm(short - start, axis=1), 1e-12)
    assert np.median(ratios) == pytest.approx(2, rel=0.1)


def test_embedding_changes_neither_the_model_nor_the_rows(model, unseen):
    rows = unseen.copy()
    first = model.embed(rows)
    kept = first.embeddings.copy()
    first.embeddings[:] = 0
    assert np.array_equal(model.embed(rows).embeddings, kept)
    assert np.array_equal(rows, unseen)
    with pytest.raises(ValueError, match="read-only"):
        model.coordinates[0] = 0


def test_auto_routes_by_expected_error_and_outlier(model, unseen):
    rows = np.vstack([unseen, -unseen[:5]])
    dnn, nystrom = model.embed(rows, "dnn"), model.embed(rows, "nystrom")
    limit = float(np.median(dnn.expected_error))
    auto, doubted = model.embed(rows, max_error=limit), (dnn.expected_error > limit) | dnn.outlier
    assert list(auto.engines) == ["nystrom" if flag else "dnn" for flag in doubted]
    close(auto.embeddings, np.where(doubted[:, None], nystrom.embeddings, dnn.embeddings), 1e-6)
    assert np.array_equal(model.embed(rows, max_error=10).engines == "nystrom", dnn.outlier)


def test_foreign_rows_are_outliers_with_finite_coordinates_and_no_label(model, unseen):
    random = np.random.default_rng(0)
    assert model.embed(unseen).outlier.mean() <= 0.02
    kinds = random.uniform(0, 16, unseen.shape), unseen * 3, unseen / 16, -unseen, unseen[:, random.permutation(64)]
    for rows in (*kinds, unseen + 3e4, unseen * 1e12):
        assert model.embed(rows).outlier.mean() >= 0.95
        assert all(np.isfinite(model.embed(rows, engine).embeddings).all() for engine in ENGINES)
    far = model.neighbors(unseen + 3e4)
    assert set(far.predicted) == {None}
    assert not far.confidence.any()
    assert model.embed(unseen + 3e4).expected_error.min() == 1


def test_training_rows_are_never_outliers(model, seen):
    assert not model.embed(seen).outlier.any()


@given(st.sampled_from(["<f2", "<f4", ">f4", ">f8", "u1", ">i2", "<i8", "g"]), st.sampled_from("CF"))
def test_any_numeric_array_gives_the_same_answer(model, unseen, dtype, order):
    close(model.embed(unseen.astype(dtype, order=order)).embeddings, model.embed(unseen).embeddings, 1e-6)


def test_columns_are_matched_by_name(model, digits, unseen):
    wanted, table = model.embed(unseen[:5]).embeddings, digits[TRAINED : TRAINED + 5]
    shuffled = table[table.columns[::-1]].rename(columns=str.upper)
    for rows in shuffled, shuffled.to_dict("records"):
        close(model.embed(rows).embeddings, wanted, 1e-6)
    with pytest.raises(InputError, match="missing column 'p7'"):
        model.embed(table.drop(columns="p7"))


@given(st.integers(0, 1199), st.integers(0, 63), st.sampled_from([np.nan, np.inf, 1e39, True, "2", None, [1], 10**400]))
def test_a_bad_value_is_named_by_row_and_column(model, row, column, value):
    rows = [[0.0] * 64 for _ in range(1200)]
    rows[row][column] = value
    with pytest.raises(InputError, match=f"row {row}, column 'p{column}'"):
        model.embed(rows)


@pytest.mark.parametrize("rows", [np.zeros((2, 63)), np.zeros((2, 8, 8)), np.zeros((2, 64), complex), "text", 5])
def test_other_shapes_are_refused(model, rows):
    with pytest.raises(InputError):
        model.embed(rows)


def test_no_rows_give_no_rows(model):
    assert model.embed([]).embeddings.shape == (0, 10)
    assert model.compare([]).nystrom.embeddings.shape == (0, 10)
    assert model.neighbors([], 3).ids.shape == (0, 3)
    assert model.similarity([], np.zeros(64)).shape == (0, 1)


def test_compare_and_similarity_agree_with_scipy(model, unseen):
    compared, placed = model.compare(unseen), model.embed(unseen).embeddings
    dnn, nystrom = (model.embed(unseen, engine).embeddings for engine in ("dnn", "nystrom"))
    close(compared.distance, cdist(dnn, nystrom).diagonal(), 1e-5)
    close(compared.cosine, 1 - cdist(dnn, nystrom, "cosine").diagonal(), 1e-6)
    assert compared.nrmse == pytest.approx(np.linalg.norm(dnn - nystrom) / np.linalg.norm(nystrom), rel=1e-4)
    close(model.similarity(unseen[:7], unseen), cdist(placed[:7], placed), 1e-5)
    close(model.similarity(unseen[:7], unseen, "cosine"), 1 - cdist(placed[:7], placed, "cosine"), 1e-5)


def test_neighbors_agree_with_brute_force(model, digits, seen, unseen):
    found, distances = model.neighbors(unseen, 5), cdist(unseen, seen)
    close(found.distances, np.sort(distances)[:, :5], 1e-5)
    close(np.take_along_axis(distances, found.ids.astype(int), 1), found.distances, 1e-5)
    assert {len(name) for name in found.ids.ravel()} == {4}
    assert np.array_equal(found.labels, digits["digit"].to_numpy(int)[found.rows])
    assert np.mean(found.predicted == digits["digit"][TRAINED:].astype(int)) > 0.95
    embedded = np.sort(cdist(model.embed(unseen).embeddings, model.coordinates))[:, :5]
    close(model.neighbors(unseen, 5, "embedding").distances, embedded, 1e-4)


def test_equal_rows_are_each_a_neighbour_and_each_vote():
    rows = sheet(100)
    model = fit(np.vstack([rows, rows[[0, 0, 0]]]), labels=["a"] * 100 + ["b", "b", "b"], dim=2)
    found = model.neighbors(rows[0], 5)
    assert list(found.ids[0, :4]) == [0, 100, 101, 102]
    assert (found.predicted[0], model.neighbors(rows[0], 1).predicted[0]) == ("b", "b")
    with pytest.raises(UnavailableError, match="--no-network"):
        model.embed(rows, "dnn")


def test_rows_that_one_model_checked_are_refused_by_another(model, seen):
    with pytest.raises(InputError, match="another model"):
        model.embed(fit(seen[:100] * 2, dim=2).checked(seen))
