import os
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from oddrow import OddrowError
from oddrow.forest.grow import ForestSettings, grow_forest
from oddrow.forest.score import anomaly_score, path_length
from oddrow.runtime.threads import limit_threads
from tests.forest import naive

VARIANTS = {
    "original": ForestSettings(n_trees=20),
    "robust": ForestSettings(n_trees=20, split="unbalanced"),
    "extended": ForestSettings(n_trees=20, extension_level=1),
    "robust and fully extended": ForestSettings(n_trees=20, split="unbalanced", extension_level="full"),
    "deep": ForestSettings(n_trees=4, sample_size=8192),
    "deep and extended": ForestSettings(n_trees=4, sample_size=8192, extension_level=1),
}


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    X = random.uniform(size=(9001, 5)).astype(np.float32).astype(np.float64)
    X[random.uniform(size=X.shape) < 0.02] = np.nan
    return X


@pytest.fixture(scope="module", params=VARIANTS)
def forest(request, rows):
    return grow_forest(rows, VARIANTS[request.param], seed=0)


def test_scores_match_a_plain_walk(forest, rows):
    expected = naive.path_length(forest, rows[-120:])
    np.testing.assert_allclose(path_length(forest, rows)[-120:], expected, rtol=1e-7)
    by_formula = 2 ** (-expected / naive.c(forest.sample_size))
    np.testing.assert_allclose(anomaly_score(forest, rows)[-120:], by_formula, rtol=1e-7)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    arrays(np.float64, array_shapes(min_dims=2, max_dims=2, max_side=15), elements=st.floats(allow_infinity=False)),
    st.sampled_from(["uniform", "unbalanced"]),
    st.sampled_from([0, "full"]),
)
def test_any_finite_values_give_valid_trees_and_the_plain_walk(X, split, level):
    forest = grow_forest(X, ForestSettings(n_trees=3, split=split, extension_level=level), seed=1)
    forest.check()
    with np.errstate(over="ignore"):
        expected = naive.path_length(forest, X)
    np.testing.assert_allclose(path_length(forest, np.tile(X, (12, 1)))[: len(X)], expected, atol=1e-6)


@pytest.mark.parametrize("batch", [1, 11, 12, 97, 1000])
def test_bits_do_not_depend_on_batch_size(forest, rows, batch):
    in_batches = [anomaly_score(forest, rows[start : start + batch]) for start in range(0, 1000, batch)]
    np.testing.assert_array_equal(np.concatenate(in_batches)[:1000], anomaly_score(forest, rows)[:1000])


def test_bits_do_not_depend_on_threads_layout_or_pickling(forest, rows):
    expected = anomaly_score(forest, rows)
    with limit_threads(1):
        np.testing.assert_array_equal(anomaly_score(forest, rows), expected)
    forms = [
        np.asfortranarray(rows),
        rows.astype(np.float32),
        rows.astype(">f8"),
        rows[::-1].copy()[::-1],
        np.repeat(rows, 2, axis=1)[:, ::2],
        sparse.csr_array(rows),
    ]
    for form in forms:
        np.testing.assert_array_equal(anomaly_score(forest, form), expected)
    np.testing.assert_array_equal(anomaly_score(pickle.loads(pickle.dumps(forest)), rows), expected)


@pytest.mark.parametrize(("n_rows", "row"), [(3, 2), (100, 5), (100, 99), (9000, 7777)])
def test_infinity_is_an_error_that_names_the_cell(forest, rows, n_rows, row):
    X = rows[:n_rows].copy()
    X[row, 3] = -np.inf
    for form in (X, sparse.csr_array(X)):
        with pytest.raises(OddrowError, match=f"column 3 contains infinity in row {row} "):
            anomaly_score(forest, form)


def test_another_width_is_an_error(forest, rows):
    with pytest.raises(OddrowError, match="fitted on 5 columns, but these rows have 4"):
        anomaly_score(forest, rows[:, :4])


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_scoring_allocates_the_output_and_a_few_megabytes(dtype):
    X = np.random.default_rng(0).integers(1000, size=(200_000, 20)).astype(dtype)
    forest = grow_forest(X, ForestSettings(), seed=0)
    anomaly_score(forest, X[:100])
    tracemalloc.start()
    with limit_threads(1):
        scores = anomaly_score(forest, X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < scores.nbytes + 8e6 < X.nbytes / 3


def test_several_threads_can_score_at_once(forest, rows):
    with ThreadPoolExecutor(4) as callers:
        results = list(callers.map(lambda _: anomaly_score(forest, rows), range(8)))
    np.testing.assert_array_equal(results, [anomaly_score(forest, rows)] * 8)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform does not fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_score(rows):
    forest = grow_forest(rows, ForestSettings(), seed=0)
    expected = anomaly_score(forest, rows)
    if not (child := os.fork()):
        agrees = False
        try:
            agrees = np.array_equal(anomaly_score(forest, rows), expected)
        finally:
            os._exit(0 if agrees else 1)
    assert os.waitpid(child, 0)[1] == 0
