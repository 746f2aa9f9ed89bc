"""Invariants of the default method, on the values matrix."""

from dataclasses import replace

import array_api_strict
import numpy as np
import pytest

from oddrow.columns.population import Population
from oddrow.errors import OddrowError
from oddrow.methods.auto.fit import fit_auto
from oddrow.runtime.threads import limit_threads

KINDS = ["number", "number", "number", "category", "category", "boolean", "time"]


def mixed_values(n_rows=3000):
    random = np.random.default_rng(0)
    kind = random.integers(4, size=n_rows)
    values = np.column_stack(
        [
            random.normal(size=n_rows),
            random.lognormal(kind, 0.4),
            random.standard_t(3, n_rows),
            kind,
            (kind + random.integers(2, size=n_rows)) % 3,
            random.random(n_rows) < 0.1,
            1.7e9 + random.uniform(0, 5e6, n_rows),
        ]
    )
    values[random.random(n_rows) < 0.03, 2] = np.nan
    return values


class InOrder(Population):
    """Samples by position, so that changing the cells does not change which rows are drawn."""

    def sample(self, size):
        return self.whole()[:size].copy()

    def in_table_order(self, results):
        return results


def fitted(values, kinds, seed):
    return fit_auto(InOrder(values, seed), kinds)


def fitted_scores(values, kinds=KINDS, seed=0):
    fit = fitted(values, kinds, seed)
    model, scores = fit.model, fit.scores
    model.check()
    np.testing.assert_array_equal(model.score(values), scores)
    return scores


def test_a_score_has_the_same_bits_in_any_batch_layout_or_thread_count():
    values = mixed_values(9000)
    model, *_ = fitted(values, KINDS, 0)
    values[5, 0] = np.nan  # moves a feature that never moved, which must leave the rows beside it alone
    scores = model.score(values)
    assert [model.score(row[None])[0] for row in values[:70]] == scores[:70].tolist()
    assert (model.score(np.repeat(values[3:4], 200, axis=0)) == scores[3]).all()
    assert (model.score(np.asfortranarray(values)[::-1]) == scores[::-1]).all()
    with limit_threads(1):
        assert (model.score(values) == scores).all()
        alone = fitted_scores(values)
    assert (fitted_scores(values) == alone).all()


@pytest.mark.parametrize("factor", [1e-200, 1e200, -3])
def test_units_and_sign_do_not_matter(factor):
    values = mixed_values()
    moved = values.copy()
    moved[:, :2] *= factor
    np.testing.assert_allclose(fitted_scores(moved), fitted_scores(values), atol=2e-3)


def test_column_order_and_constant_columns_do_not_matter():
    values = mixed_values()
    scores = fitted_scores(values)
    np.testing.assert_allclose(fitted_scores(values[:, ::-1], KINDS[::-1]), scores, atol=2e-3)
    constants = np.broadcast_to([3.5, 0, 1, 1.7e9, np.nan], (len(values), 5))
    extra_kinds = ["number", "category", "boolean", "time", "category"]
    assert (fitted_scores(np.hstack([values, constants]), KINDS + extra_kinds) == scores).all()


def test_contributions_add_up_to_the_score():
    values = mixed_values()
    model, *_ = fitted(values, KINDS, 0)
    values[0, 0], values[1, 0], values[2, 3], values[3, 6], values[4] = 1e9, np.nan, -1, 0, np.nan
    contributions = model.contributions(values)
    np.testing.assert_allclose(contributions.sum(axis=1), model.score(values), atol=5e-3)
    assert contributions[:4].argmax(axis=1).tolist() == [0, 0, 3, 6]


@pytest.mark.parametrize("n_rows", [1, 2, 3, 5, 33])
@pytest.mark.parametrize("width", [1, 7])
def test_tiny_tables_get_finite_scores(n_rows, width):
    values = mixed_values(50)[:, :width]
    model, *_ = fitted(values[:n_rows], KINDS[:width], 0)
    model.check()
    assert np.isfinite(model.contributions(values)).all()
    assert model.score(values[:0]).shape == (0,)


@pytest.mark.parametrize("cells", [[0, 0.1, 100], [1, 2, 3, 90], [-1.7e308, 1e308, 1.1e308, 1.2e308, 1.3e308][::-1]])
def test_the_odd_one_of_a_few_rows_is_first(cells):
    assert fitted_scores(np.array(cells, float)[:, None], ["number"]).argmax() == len(cells) - 1


def test_identical_rows_score_zero():
    assert not fitted_scores(np.repeat(mixed_values()[:1], 1000, axis=0)).any()


def test_a_category_outside_the_sample_is_not_new():
    codes = np.concatenate([np.zeros(100_000), np.arange(100_000)])[:, None]
    model = fit_auto(Population(codes), ["category"], {0: np.bincount(codes[:, 0].astype(int))}).model
    seen = model.score(codes[100_001:])
    assert np.ptp(seen) == 0
    assert np.ptp(model.score(np.array([[-1.0], [1e18]]))) == 0


def test_a_number_that_is_mostly_zero_in_each_category_is_not_all_odd():
    random = np.random.default_rng(0)
    kind = random.integers(3, size=5000)
    fees = np.where(random.random(5000) < np.array([0.03, 0.05, 0.6])[kind], random.uniform(1, 3, 5000), 0)
    values = np.column_stack([kind, fees, random.normal(size=(5000, 2))])
    values[0, 1] = 40
    assert fitted_scores(values, ["category", "number", "number", "number"]).argmax() == 0


def test_the_wrong_number_of_columns_is_refused():
    with pytest.raises(OddrowError, match="fitted on 7 columns"):
        fitted(mixed_values(50), KINDS, 0).model.score(np.zeros((1, 6)))


@pytest.mark.parametrize("field", range(6))
@pytest.mark.parametrize("wrong", [-2, 10**6, 2**63 - 1])
def test_check_refuses_a_feature_that_points_outside_its_arrays(field, wrong):
    model, *_ = fitted(mixed_values(300), KINDS, 0)
    specs = model.features.specs.copy()
    specs[:, field] = wrong
    with pytest.raises(OddrowError):
        replace(model.features, specs=specs).check()


@pytest.mark.parametrize("field", ["floors", "slopes", "usual_parts"])
def test_check_refuses_parts_of_the_wrong_size(field):
    cells = fitted(mixed_values(300), KINDS, 0).model.components[2]
    with pytest.raises(OddrowError):
        replace(cells, **{field: getattr(cells, field)[1:]}).check()


@pytest.mark.parametrize("n_rows", [3, 40, 3000])
def test_the_kernels_agree_with_the_plain_reference(n_rows):
    model, values = fitted(mixed_values(n_rows), KINDS, 0).model, mixed_values(200)
    values[0, 0], values[1, 0], values[2, 3], values[3, 6], values[4] = 1e9, np.nan, -1, 0, np.nan
    plain = model.reference(array_api_strict, array_api_strict.asarray(values))
    np.testing.assert_allclose(model.score(values), np.from_dlpack(plain), atol=1e-3, rtol=1e-5)


def test_cells_left_to_a_rule_keep_the_reference_and_the_contributions_exact():
    values = mixed_values()
    values = np.column_stack([values, values[:, 1] + values[:, 2]])
    model = fitted(values, [*KINDS, "number"], 0).model
    assert 7 in model.broken_rules.repeated_columns
    values[0, 7], values[1, [2, 7]], values[2, [1, 7]] = 50, (np.nan, 1e6), (1e6, 1e6 + values[2, 2])
    scores, plain = model.score(values[:200]), model.reference(array_api_strict, array_api_strict.asarray(values[:200]))
    np.testing.assert_allclose(scores, np.from_dlpack(plain), atol=1e-3, rtol=1e-5)
    contributions = model.contributions(values[:200])
    np.testing.assert_allclose(contributions.sum(axis=1), scores, atol=5e-3)
    assert contributions[:3].argmax(axis=1).tolist() == [7, 7, 1]
