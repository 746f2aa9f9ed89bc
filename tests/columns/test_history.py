from dataclasses import replace

import numpy as np
import pytest

from oddrow.columns.history import HistoryPlan, history_values, plan_history
from oddrow.columns.history.memory import Memory

MEASURES = ("gap", "hour", "day", "ratio", "difference", "first")
PLAN = HistoryPlan("card", MEASURES, (0, 0, 0, 1, 1, 2), MEASURES, 3)


def events(n_rows=600):
    random = np.random.default_rng(0)
    times = 1.7e9 + random.integers(500, size=n_rows) * 1200.0  # many ties, and gaps of exactly an hour
    values = np.column_stack([times, random.normal(20, 12, n_rows), random.integers(12, size=n_rows)])
    values[random.random(values.shape) < 0.05] = np.nan
    return values, random.integers(-1, 15, size=n_rows)


def naive_row(values, entities, row):
    time, amount, kind = values[row]
    if entities[row] < 0 or np.isnan(time):
        return [np.nan] * 6
    before = (values[:, 0] < time) | ((values[:, 0] == time) & (np.arange(len(values)) < row))
    times, amounts, kinds = values[before & (entities == entities[row])].T
    positive, filled, seen = amounts[amounts > 0], amounts[~np.isnan(amounts)], set(kinds[~np.isnan(kinds)])
    return [
        np.log1p(time - times.max()) if len(times) else np.nan,
        np.sum(time - times < 3600),
        np.sum(time - times < 86_400),
        np.log(amount) - np.log(positive).mean() if len(positive) >= 3 and amount > 0 else np.nan,
        amount - filled.mean() if len(filled) >= 3 else np.nan,
        np.log(len(times) / len(seen)) if seen and not np.isnan(kind) and kind not in seen else 0,
    ]


def test_every_measure_matches_a_row_by_row_search():
    values, entities = events()
    expected = [naive_row(values, entities, row) for row in range(len(values))]
    np.testing.assert_allclose(history_values(PLAN, values, entities, values[:, 0]), expected, atol=1e-9)


def test_later_rows_and_other_entities_change_nothing():
    values, entities = events()
    everything = history_values(PLAN, values, entities, values[:, 0])
    for kept in (values[:, 0] < np.nanmedian(values[:, 0]), entities == 3, entities < 0):
        part = history_values(PLAN, values[kept], entities[kept], values[kept, 0])
        np.testing.assert_array_equal(part, everything[kept])


def test_the_plan_takes_the_columns_in_which_entities_are_steady():
    random = np.random.default_rng(0)
    entities = random.integers(40, size=2000)
    noise = random.normal(size=(2000, 4))
    values = np.column_stack([noise, np.ones(2000), np.exp(entities / 9 + noise[:, 0] / 9), entities % 3, noise[:, 0]])
    kinds, names = [*["number"] * 6, "category", "time"], [*"abcd", "constant", "amount", "country", "at"]
    plan = plan_history(values, kinds, names, "card", "at", entities)
    plan.check()
    assert plan.measures == ("gap", "hour", "day", "ratio", "difference", "difference", "first")
    assert [names[plan.sources[index]] for index in (0, 3, 6)] == ["at", "amount", "country"]
    assert names.index("constant") not in plan.sources


@pytest.mark.parametrize("entities", [np.arange(600), np.full(600, -1)])
def test_without_repeated_entities_only_timing_is_planned(entities):
    plan = plan_history(events()[0], ["time", "number", "category"], ["at", "amount", "kind"], "card", "at", entities)
    assert plan.measures == ("gap", "hour", "day")


def test_dates_without_a_time_of_day_are_only_counted_by_the_day():
    values, entities = events()
    values[:, 0] = values[:, 0] // 86_400 * 86_400
    assert plan_history(values[:, :1], ["time"], ["on"], "card", "on", entities).measures == ("day",)


@pytest.mark.parametrize("most_kept", [2, 1000])
@pytest.mark.parametrize("size", [1, 7, 600])
def test_rows_that_come_in_parts_equal_the_whole_table(size, most_kept):
    plan, (values, entities) = replace(PLAN, most_kept=most_kept), events()
    order = np.argsort(values[:, 0], kind="stable")
    values, entities, names = values[order], entities[order], [f"card {number}" for number in range(15)]
    memory, parts = Memory(plan, b"model"), []
    for start in range(0, 600, size):
        rows, owners = values[start : start + size], entities[start : start + size]
        if size == 1:
            parts.append(memory.record(names[owners[0]] if owners[0] >= 0 else None, rows[0, 0], rows))
        else:
            parts.append(memory.table(names, owners, rows[:, 0], rows)[0])
    whole = history_values(plan, values, entities, values[:, 0])
    np.testing.assert_array_equal(np.vstack(parts), whole)
    assert 2 <= np.nanmax(whole[:, 2]) <= most_kept


def test_a_late_row_has_no_timing_and_leaves_no_trace():
    memory, rows = Memory(PLAN, b"model"), np.array([[time, 10.0, 1] for time in (100, 200, 300, 400)])
    memory.table(["a"], np.zeros(3, int), rows[:3, 0], rows[:3])
    late = np.array([[150, 30.0, 2]])
    np.testing.assert_allclose(memory.record("a", 150.0, late)[0], [np.nan] * 3 + [np.log(3), 20, np.log(3)])
    assert memory.table(["a"], np.zeros(1, int), late[:, 0], late)[1].tolist() == [0]
    expected = history_values(PLAN, rows, np.zeros(4, int), rows[:, 0])[3:]
    np.testing.assert_array_equal(memory.record("a", 400.0, rows[3:]), expected)


def test_the_plan_is_the_same_in_any_row_order():
    random = np.random.default_rng(0)
    entities, times = random.integers(40, size=2000), random.permutation(2000) * 1000.5
    values = np.column_stack([times, random.normal(size=(2000, 5)), np.sin(times / 1e5)])
    arguments = ["time", *["number"] * 6], ["at", *"abcdef"], "card", "at"
    order = random.permutation(2000)
    plan = plan_history(values, *arguments, entities)
    assert plan == plan_history(values[order], *arguments, entities[order])
    assert plan.sources[3] == 6
