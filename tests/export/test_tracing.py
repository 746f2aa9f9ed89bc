import numpy as np
import pytest

from oddrow.export.onnx_graph import Graph
from oddrow.export.tracing import traced
from tests.export.running import run_part

SCORERS = [
    lambda xp, x: xp.clip(x[:, 0], -1.0, 1.0) + xp.maximum(x[:, 1], 0.0) * 2 ** xp.sign(x[:, 2]),
    lambda xp, x: xp.floor(x[:, 0] * 50) % 7 - xp.log2(xp.abs(x[:, 1])),
    lambda xp, x: xp.min(xp.sum(xp.abs(xp.where(xp.isfinite(x), x, 0.0)[:, None, :] - np.eye(3)), axis=2), axis=1),
    lambda xp, x: x[:, 0] + xp.sum(x @ np.zeros((3, 0)) @ np.zeros((0, 2)), axis=1) + xp.all(x[:, :0] > 0, axis=1),
    lambda xp, x: xp.astype(xp.where(x[:, 0] > 0, x[:, 1] != 0, ~xp.any(x > 1, axis=1)), xp.float64),
]


def through_onnx(scorer, X):
    graph = Graph()
    return run_part(graph, traced(graph, scorer, "X", X.shape[1]), X=X)


@pytest.mark.parametrize("scorer", SCORERS)
def test_a_traced_scorer_gives_what_numpy_does(scorer):
    X = np.random.default_rng(0).normal(size=(101, 3))
    X[::5, 0], X[::7, 1] = np.nan, np.nan
    np.testing.assert_allclose(through_onnx(scorer, X), scorer(np, X), rtol=1e-12)


@pytest.mark.parametrize("n_keys", [1, 2, 3, 1000])
def test_the_search_is_exact_for_hashes(n_keys):
    keys = 2.0**48 - 2 * np.arange(n_keys)[::-1]
    X = np.r_[keys, keys + 1, -np.inf, np.inf, np.nan][:, None]
    found = through_onnx(lambda xp, x: xp.searchsorted(keys, x[:, 0]), X)
    np.testing.assert_array_equal(found, keys.searchsorted(X[:, 0]))


def test_what_cannot_be_traced_is_an_error():
    with pytest.raises(TypeError, match="branch"):
        through_onnx(lambda xp, x: x[:, 0] if x[:, 0] > 0 else x[:, 1], np.eye(2))
    with pytest.raises(AttributeError, match="no argsort"):
        through_onnx(lambda xp, x: xp.argsort(x), np.eye(2))
