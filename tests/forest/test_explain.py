import numpy as np
import pytest
import scipy.sparse

from oddrow.errors import OddrowError
from oddrow.forest import expected
from oddrow.forest.explain import METHODS, blame_shares, explain
from oddrow.forest.grow import ForestSettings, grow_forest
from oddrow.forest.score import path_length
from oddrow.runtime.threads import limit_threads
from tests.forest import naive

VARIANTS = [{}, {"split": "unbalanced"}, {"extension_level": 1}, {"extension_level": "full"}]
TREE_METHODS = METHODS[:4]


def mixed(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 11))
    X[:, 0], X[:, 1], X[:, 2] = np.exp(X[:, 0]), X[:, 1] > 1, 3
    X[random.random(X.shape) < 0.02] = np.nan
    return X


def grown(X, seed=0, **settings):
    return grow_forest(X, ForestSettings(**settings), seed)


def planted(seed, n_columns=20):
    random = np.random.default_rng(seed)
    X, causes = random.normal(size=(2000, n_columns)), random.integers(n_columns, size=10)
    X[np.arange(10), causes] = 4.5 * random.choice([-1, 1], 10)
    return X, causes


def mean_cut_credit(peers, value, cells):
    """By many cuts over the range with the row in it. With ``cells``, peers are counted at each cell's middle."""
    low, high = peers.min(), peers.max()
    if low == high == value:
        return 0
    cuts = np.interp(np.arange(4000) + 0.5, [0, 4000], [min(low, value), max(high, value)])
    counted_at = cuts
    if cells and low < high:
        middles = low + (np.floor((cuts - low) / (high - low) * cells) + 0.5) * (high - low) / cells
        counted_at = np.where((low < cuts) & (cuts < high), middles, cuts)
    n_left = np.searchsorted(np.sort(peers), counted_at, "right")
    lengths = np.array([naive.c(n + 1) for n in range(len(peers) + 1)])
    return lengths[-1] - 1 - lengths[np.where(value > cuts, len(peers) - n_left, n_left)].mean()


def naive_expected(forest, X, cells):
    out = np.zeros(X.shape)
    for root, sample in zip(forest.roots, expected.peer_samples(forest, range(forest.n_trees)), strict=True):
        reference = forest.reference[sample]
        visited = [naive.path(forest, root, peer) for peer in reference]
        for credits, row in zip(out, naive.scaled(forest, X), strict=True):
            for node in naive.path(forest, root, row)[:-1]:
                peers = reference[[node in nodes for nodes in visited]].astype(np.float64)
                if len(peers) > 1:
                    by_column = [mean_cut_credit(*pair, cells) for pair in zip(peers.T, row, strict=True)]
                    credits += np.array(by_column) / max(1, np.count_nonzero(np.ptp(peers, axis=0)))
    return out / forest.n_trees


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_expected_is_the_mean_credit_of_all_cuts(settings):
    X = mixed(400)
    forest = grown(X, n_trees=3, sample_size=64, **settings)
    rows = np.vstack([X[:2], mixed(2, seed=1) * 3])
    credits = explain(forest, rows)
    np.testing.assert_allclose(credits, naive_expected(forest, rows, expected.CELLS), atol=2e-3)
    np.testing.assert_allclose(credits, naive_expected(forest, rows, None), atol=0.1)


@pytest.mark.parametrize(("method", "short"), [("path", None), ("count", None), ("count", 9), ("weighted", 7.5)])
def test_split_credits_match_a_plain_walk(method, short):
    X = mixed(400)
    forest, rows = grown(X, n_trees=20), 2 * X[:70]
    wanted = np.zeros(rows.shape)
    for credits, row in zip(wanted, naive.scaled(forest, rows), strict=True):
        for root in forest.roots:
            nodes = naive.path(forest, root, row)
            ahead = [naive.c(int(forest.size[node])) for node in nodes]
            length = len(nodes) - 1 + ahead[-1]
            for depth, node in enumerate(nodes[:-1]):
                is_short = length <= (short or 6)
                earned = {"path": ahead[depth] - ahead[depth + 1] - 1, "count": is_short, "weighted": is_short / length}
                credits[forest.columns[node, 0]] += earned[method] / forest.n_trees
    assert wanted.any()
    np.testing.assert_allclose(explain(forest, rows, method, short=short), wanted, atol=1e-6)


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_path_credits_sum_to_the_shortfall(settings):
    X = np.vstack([mixed(300), np.full((1, 11), np.nan), np.full((1, 11), 1e300)])
    forest = grown(X[:300], **settings)
    total = explain(forest, X, "path").sum(axis=1)
    np.testing.assert_allclose(total, naive.c(256) - path_length(forest, X), atol=1e-10)


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_default_names_a_planted_column_with_few_trees(settings):
    hits = []
    for seed in range(5):
        X, causes = planted(seed)
        hits += list(explain(grown(X, seed, n_trees=25, **settings), X[:10]).argmax(axis=1) == causes)
    assert np.mean(hits) >= 0.95


@pytest.mark.parametrize("settings", VARIANTS[::3], ids=str)
@pytest.mark.parametrize("method", METHODS)
def test_every_method_blames_a_gross_outlier_and_never_a_constant(method, settings):
    X = mixed(300)
    X[5], X[5, 2], X[5, 7] = 0.1, 3, -30
    (credits,) = explain(grown(X, n_trees=200, **settings), X[5:6], method)
    assert credits.argmax() == 7
    assert credits[2] == 0


def test_blame_keeps_rising_beyond_the_training_range():
    rows = np.zeros((4, 11))
    rows[:, 2], rows[:, 5] = 3, [4, 10, 100, 1e300]
    blame = explain(grown(mixed(500)), rows)[:, 5]
    assert (np.diff(blame) > 0).all()


def test_a_change_in_a_constant_column_is_blamed():
    assert explain(grown(mixed(500)), np.zeros((1, 11))).argmax() == 2


@pytest.mark.parametrize("method", TREE_METHODS)
def test_bits_do_not_depend_on_batch_threads_or_layout(method):
    X = mixed(7000)
    forest = grown(X, n_trees=10)
    whole = explain(forest, X, method)
    with limit_threads(1):
        np.testing.assert_array_equal(explain(forest, np.asfortranarray(X[::-1]), method)[::-1], whole)
    np.testing.assert_array_equal(explain(forest, X[6500:6501], method), whole[6500:6501])
    np.testing.assert_array_equal(explain(forest, scipy.sparse.csr_array(X[:50]), method), whole[:50])
    assert explain(forest, X[:0], method).shape == (0, 11)


def test_units_and_origin_do_not_matter():
    X = np.round(planted(0, 5)[0] * 64)
    moved = X * [2.0**-40, 1, 2.0**40, 1, 1] + [0, 1.7e9, 0, 0, 0]
    np.testing.assert_allclose(explain(grown(moved), moved[:20]), explain(grown(X), X[:20]), atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_rows", [1, 30])
def test_identical_rows_blame_nothing(method, n_rows):
    X = np.ones((n_rows, 3))
    assert not explain(grown(X), X[:1], method).any()


def test_bad_requests_are_named():
    forest = grown(mixed(50))
    for arguments, options, message in [
        ((mixed(2), "shap"), {}, "one of expected, path"),
        ((mixed(2), "count"), {"short": 0}, "at least 1"),
        ((np.ones((2, 3)),), {}, "fitted on 11 columns"),
        ((np.full((1, 11), np.inf),), {}, "column 0 contains infinity in row 0"),
    ]:
        with pytest.raises(OddrowError, match=message):
            explain(forest, *arguments, **options)


def test_blame_shares():
    np.testing.assert_array_equal(blame_shares(np.array([[3.0, -2, 1], [-1, 0, -1]])), [[0.75, 0, 0.25], [0, 0, 0]])
