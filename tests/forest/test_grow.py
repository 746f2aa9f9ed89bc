from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

from oddrow import OddrowError
from oddrow.forest.draws import Population
from oddrow.forest.grow import ForestSettings, grow_forest
from oddrow.forest.model import average_path_length
from oddrow.forest.score import anomaly_score, path_length
from oddrow.runtime.threads import limit_threads
from tests.forest import naive

ORIGINAL = ForestSettings()
every_variant = pytest.mark.parametrize(
    "settings",
    [ORIGINAL, ForestSettings(split="unbalanced"), ForestSettings(extension_level="full")],
    ids=["original", "robust", "extended"],
)


def gaussian(n_rows=1000, n_columns=4):
    return np.random.default_rng(0).normal(size=(n_rows, n_columns))


def scores(X, settings=ORIGINAL, seed=0, **options):
    return anomaly_score(grow_forest(X, settings, seed, **options), X)


def test_average_path_length_is_the_papers():
    sizes = [0, 1, 2, 3, 256, 10**6]
    np.testing.assert_allclose(average_path_length(sizes), [naive.c(n) for n in sizes], rtol=1e-14)


def test_path_lengths_are_distributed_as_in_the_papers_pseudocode():
    X = np.c_[gaussian(24, 2) ** 3, np.ones(24), np.arange(24) % 2]
    expected = naive.papers_path_length(X, 1500, np.random.default_rng(0))
    grown = path_length(grow_forest(X, ForestSettings(n_trees=20_000), seed=0), X)
    np.testing.assert_allclose(grown, expected, atol=0.2)


@every_variant
def test_node_sizes_count_the_rows_that_scoring_sends_there(settings):
    X = gaussian(60)
    forest = grow_forest(X, replace(settings, n_trees=10), seed=0)
    passed = [
        node for root in forest.roots for row in naive.scaled(forest, X) for node in naive.path(forest, root, row)
    ]
    np.testing.assert_array_equal(np.bincount(passed, minlength=len(forest.size)), forest.size)
    assert forest.depth.max() == 6


@pytest.mark.parametrize("level", range(4))
def test_extension_level_sets_the_columns_in_a_split(level):
    forest = grow_forest(gaussian(), ForestSettings(n_trees=5, extension_level=level), seed=0)
    assert {len(set(columns)) for columns in forest.columns[forest.is_split]} == {level + 1}


def test_max_features_limits_each_tree():
    forest = grow_forest(gaussian(n_columns=9), ForestSettings(max_features=3), seed=0)
    tree = np.cumsum(forest.depth == 0)
    used = [frozenset(forest.columns[forest.is_split & (tree == number), 0]) for number in range(1, 101)]
    assert {len(columns) for columns in used} == {3}
    assert len(set(used)) > 40


@every_variant
def test_trees_do_not_depend_on_threads(settings):
    with limit_threads(1):
        alone = scores(gaussian(), settings)
    np.testing.assert_array_equal(scores(gaussian(), settings), alone)


@every_variant
@pytest.mark.parametrize(("origin", "unit"), [(1.7e9, 1), (0, 1e-200), (0, 1e200), (0, 1000)])
def test_scores_do_not_depend_on_a_columns_origin_or_unit(settings, origin, unit):
    X = np.round(gaussian() * 1024) / 1024
    moved = X.copy()
    moved[:, 0] = moved[:, 0] * unit + origin
    np.testing.assert_allclose(scores(moved, settings), scores(X, settings), atol=1e-9)


def test_int64_keeps_its_last_digits():
    X = np.round(gaussian() * 10).astype(np.int64)
    np.testing.assert_allclose(scores(X + 1_700_000_000_000_000_000), scores(X), atol=1e-3)


@every_variant
def test_a_rare_flag_in_tiny_units_is_still_seen(settings):
    X = np.c_[gaussian(20_000, 1), np.arange(20_000) == 7]
    np.testing.assert_allclose(scores(X * [1, 1e-60], settings), scores(X, settings), atol=1e-9)


@every_variant
def test_one_wild_value_leaves_the_rest_of_its_column_precise(settings):
    X = gaussian(200, 2)
    X[0, 0], X[1, 0] = -999_999_999, 12
    assert list(np.argsort(-scores(X, settings))[:2]) == [0, 1]


@every_variant
@pytest.mark.parametrize("n_rows", [1, 2, 3, 1000])
def test_identical_rows_score_exactly_a_half(settings, n_rows):
    assert set(scores(np.full((n_rows, 3), 0.1), settings)) == {0.5}


def test_a_small_table_is_normalised_by_its_own_size():
    assert grow_forest(gaussian(30), ORIGINAL, seed=0).sample_size == 30
    assert np.median(scores(gaussian(30))) < 0.5


def test_neighbouring_seeds_share_no_tree():
    first, second = (grow_forest(gaussian(), ORIGINAL, seed) for seed in (0, 1))
    assert not set(first.threshold[first.roots]) & set(second.threshold[second.roots])


def test_unbalanced_splits_spend_fewer_splits_on_noise():
    X = gaussian(2000, 10)
    X[:, 0] = np.exp(2 * X[:, 0])
    on_signal = []
    for split in ("uniform", "unbalanced"):
        forest = grow_forest(X, ForestSettings(split=split), seed=0)
        on_signal.append(np.mean(forest.columns[forest.is_split, 0] == 0))
    assert on_signal[0] == pytest.approx(0.1, abs=0.02)
    assert on_signal[1] > 0.15


def test_hyperplanes_find_rows_off_a_diagonal():
    X = gaussian(1000, 2) * [1, 0.05] @ [[1, 1], [1, -1]]
    X[:20] = gaussian(20, 1) * 0.3 + [0.4, -0.4]
    labels = np.arange(1000) < 20
    extended = roc_auc_score(labels, scores(X, ForestSettings(extension_level=1)))
    assert extended > max(0.9, roc_auc_score(labels, scores(X)))


@pytest.mark.parametrize("n_rows", [20, 21, 1000])
def test_samples_are_uniform_and_without_repeats(n_rows):
    samples = Population(n_rows).samples(0, range(5000), 20, replace=False)
    assert (np.diff(np.sort(samples), axis=1) > 0).all()
    expected = 5000 * 20 / n_rows
    np.testing.assert_allclose(np.bincount(samples.ravel()), expected, atol=5 * expected**0.5)


def test_whole_weights_equal_repeated_rows_and_zero_leaves_a_row_out():
    X, weights = gaussian(), np.random.default_rng(0).choice(4, 1000, p=[0.94, 0.02, 0.02, 0.02])
    repeated = grow_forest(np.repeat(X, weights, axis=0), ORIGINAL, seed=0)
    np.testing.assert_array_equal(scores(X, weights=weights.astype(float)), anomaly_score(repeated, X))


def test_fractional_weights_set_how_often_a_row_is_drawn():
    weights = np.array([0.1, 0, 0.3, 0.6])
    drawn = Population(4, weights).samples(0, range(20_000), 2, replace=False)
    np.testing.assert_allclose(np.bincount(drawn.ravel()) / drawn.size, weights, atol=0.01)


def test_adding_trees_equals_growing_them_at_once():
    half = grow_forest(gaussian(), ForestSettings(n_trees=50), seed=0)
    np.testing.assert_array_equal(scores(gaussian(), onto=half), scores(gaussian()))


@every_variant
def test_sparse_input_grows_the_same_forest(settings):
    X = np.maximum(gaussian(300), 0)
    np.testing.assert_array_equal(scores(sparse.csr_array(X), settings), scores(X, settings))


def test_a_very_wide_sparse_matrix_is_never_made_dense():
    X = sparse.random_array((500, 200_000), density=1e-5, format="lil", random_state=0)
    X[3, ::50] = 1
    assert np.argmax(scores(X.tocsr(), ForestSettings(n_trees=20))) == 3


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.empty((0, 2)), {}, "at least one row"),
        ([[1, np.inf]], {}, "column 1 contains infinity in row 0"),
        ([["a"]], {}, "real numbers"),
        ([1.0, 2.0], {}, "2-D"),
        ([[1, 2]], {"extension_level": 2}, "from 0 to 1"),
        ([[1, 2]], {"split": "best"}, "'uniform' or 'unbalanced'"),
        ([[1, 2]], {"n_trees": 0}, "number of trees"),
    ],
)
def test_bad_input_is_named(X, options, message):
    with pytest.raises(OddrowError, match=message):
        grow_forest(X, ForestSettings(**options), seed=0)


@pytest.mark.parametrize("field", ["roots", "left", "columns", "size", "depth"])
def test_check_refuses_altered_arrays(field):
    forest = grow_forest(gaussian(), ForestSettings(n_trees=3), seed=0)
    forest.check()
    array = getattr(forest, field)
    changed = array.copy()
    changed[1] += 100
    for altered in (changed, array[:-1], array.astype(np.int64)):
        with pytest.raises(OddrowError, match="valid trees"):
            replace(forest, **{field: altered}).check()
