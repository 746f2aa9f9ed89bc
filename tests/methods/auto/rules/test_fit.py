import functools
from dataclasses import astuple, replace

import array_api_strict as xp
import numpy as np
import pytest

from oddrow import OddrowError
from oddrow.columns.population import Population
from oddrow.methods.auto.rules import groups
from oddrow.methods.auto.rules.compiled import compile_rules, places
from oddrow.methods.auto.rules.fit import fit_rules
from oddrow.methods.auto.rules.scorers import Formula, Match, Order, Peers
from tests.methods.auto.rules.matrices import DAY, amounts, every_kind, fitted, flagged, matrix


def test_the_kernel_gives_the_plain_scorers_surprises():
    rules, values = fitted(every_kind())
    assert {type(rule) for rule in rules} == {Formula, Match, Order, Peers}
    wild = np.random.default_rng(0).choice([0, -1, 3, 1e300, -1e-300, np.nan], (300, values.shape[1]))
    values = np.vstack([values, np.where(wild == 3, values[:300], wild)])
    with np.errstate(all="ignore"):
        plain = [np.asarray(rule.surprise(xp, xp.asarray(values))) for rule in rules]
    np.testing.assert_allclose(compile_rules(rules).surprises(values), plain, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("keys", [[], [2.0], [0, 1, 2, 1e9], [-1e308, 0.5, 1e308], np.arange(0, 99, 3)])
def test_places_are_those_of_a_search(keys):
    keys, cells = np.array(keys, float), np.array([*keys, -5, 0.5, 3, 4, 1e300, np.nan, np.inf])
    assert places(keys, cells).tolist() == [keys.tolist().index(c) if c in keys else -1 for c in cells.tolist()]


class InBatches(Population):
    def fold(self, tally, merge):
        return functools.reduce(merge, map(tally, np.array_split(self.whole(), 7)))


@pytest.mark.parametrize("most_gathered", [10**6, 4000])
def test_neither_the_rows_order_nor_batches_change_a_rule(most_gathered, monkeypatch):
    monkeypatch.setattr(groups, "_MOST_GATHERED", most_gathered)
    columns = every_kind(6000)
    values, kinds = matrix(columns)
    rows = InBatches(np.random.default_rng(1).permutation(values))
    rules = fit_rules(rows, rows.sample(1500), kinds)
    assert any(isinstance(rule, Peers) and rule.group >= 0 for rule in rules)
    np.testing.assert_equal(list(map(astuple, rules)), list(map(astuple, fitted(columns, 1500)[0])))


@pytest.mark.parametrize("factor", [10, 0.1])
def test_a_price_is_judged_among_five_rows_that_the_sample_mostly_lacks(factor):
    random = np.random.default_rng(0)
    item, qty = np.arange(20_000) // 5, np.ceil(random.lognormal(2, 1, 20_000))
    paid = amounts(random, 4000)[item] * qty * random.lognormal(0, 0.1, 20_000)
    paid[::1000] *= factor
    found = flagged({"item_": item, "qty": qty, "paid": paid.round(2)}, sample_rows=2000)
    assert set(found) >= set(range(0, 20_000, 1000))
    assert len(found) < 60


def test_times_keep_their_order_and_gap_and_a_date_is_its_whole_day():
    random = np.random.default_rng(0)
    ordered = random.integers(300 * DAY, size=400)
    shipped = (ordered // DAY + random.integers(6, size=400)) * DAY
    shipped[3], shipped[5] = (ordered[3] // DAY - 1) * DAY, shipped[5] + 60 * DAY
    assert flagged({"ordered_at": ordered, "shipped_at": shipped}) == [3, 5]


@pytest.mark.parametrize("n_rows", [80, 3000])
def test_a_determined_category_flags_its_one_break(n_rows):
    dept = np.arange(n_rows) % 4
    assert flagged({"dept_": dept, "site_": np.where(np.arange(n_rows) == 7, 0, dept)}) == [7]


def test_a_group_with_two_usual_values_is_no_break():
    town = np.arange(3000) % 60
    state = np.where((town == 0) & (np.arange(3000) % 120 == 0), 9, town % 7)
    state[60] = 5
    assert flagged({"town_": town, "state_": state}) == [60]


def test_copies_of_rows_are_no_rule():
    random = np.random.default_rng(0)
    columns = {"ref_": np.arange(900), "kind_": random.integers(5, size=900), "paid": amounts(random, 900)}
    assert fitted({name: np.repeat(cells, 2) for name, cells in columns.items()})[0] == ()


@pytest.mark.parametrize("n_rows", [12, 40, 300, 5000])
def test_noise_has_no_rule(n_rows):
    random = np.random.default_rng(n_rows)
    columns = {f"x{n}": amounts(random, n_rows) for n in range(12)}
    columns |= {f"n{n}": random.poisson(n, n_rows) for n in range(1, 6)}
    columns |= {f"c{n}_": random.zipf(1.5, n_rows) % 3**n for n in range(1, 7)}
    columns |= {f"t{n}_at": random.integers(300 * DAY, size=n_rows) for n in range(3)}
    assert fitted(columns)[0] == ()


def test_a_damaged_rule_is_refused():
    for rule in fitted(every_kind())[0]:
        rule.check()
        for damage in ({"keys": np.array([1.0, 0.0])}, {"keys": np.array([np.nan])}, {"target": -2}):
            with pytest.raises(OddrowError, match="malformed"):
                replace(rule, **damage).check()
