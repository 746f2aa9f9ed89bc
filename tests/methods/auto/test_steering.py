"""Weights and sides, which every component obeys."""

import numpy as np
import polars as pl
import pytest

import oddrow

N_ROWS = 3000


def table():
    """Rows 0 and 1 have a high and a low amount, row 2 a high age, and row 3 a rare office."""
    random = np.random.default_rng(0)
    amount, age = random.normal(500, 20, N_ROWS).round(2), random.normal(45, 5, N_ROWS).round(1)
    amount[:2], age[2] = (1300, -300), 300
    office = np.where(np.arange(N_ROWS) == 3, "moon", random.choice(["north", "south"], N_ROWS))
    return pl.DataFrame({"amount": amount, "age": age, "office": office})


def flagged(rows, **options):
    return oddrow.scan(rows, **options)["is_anomaly"].arg_true().to_list()


def test_a_side_leaves_the_other_unflagged():
    assert {0, 1, 2} <= set(flagged(table()))
    assert {0, 1, 2} & set(flagged(table(), only_high="amount")) == {0, 2}
    assert {0, 1, 2} & set(flagged(table(), only_low=["Amount"])) == {1, 2}


def test_the_sides_of_negative_amounts_are_those_of_their_values():
    debits = table().with_columns(-pl.col("amount"))
    assert {0, 1} & set(flagged(debits, only_low="amount")) == {0}


def test_a_weight_reorders_the_top():
    tops = [oddrow.scan(table(), weight={"amount": times})["anomaly_score"][:3].arg_max() for times in (0.5, 3)]
    assert tops[0] == 2 and tops[1] in (0, 1)


@pytest.mark.parametrize(("column", "cell"), [("amount", 1e9), ("amount", None), ("office", "mars"), ("fixed", 2.0)])
def test_a_column_without_weight_moves_no_score(column, cell):
    rows = table().with_columns(fixed=1.5)
    detector = oddrow.Detector(weight={column: 0}).fit(rows)
    changed = rows[:50].with_columns(pl.lit(cell, rows[column].dtype).alias(column))
    assert (detector.anomaly_score(changed) == detector.anomaly_score(rows[:50])).all()


def test_a_rule_obeys_the_side_of_its_column():
    random = np.random.default_rng(0)
    net, tax = random.uniform(100, 900, (2, N_ROWS)).round(2)
    rows = pl.DataFrame(
        {"net": net, "tax": tax, "gross": (net + tax + np.append([60, -60], [0] * (N_ROWS - 2))).round(2)}
    )
    assert flagged(rows) == [0, 1]
    assert flagged(rows, only_high="gross") == [0]
    assert flagged(rows, weight={"gross": 0}) == []


def test_a_yes_no_column_has_sides_too():
    rows = table().with_columns(approved=(pl.int_range(N_ROWS) != 9).cast(int))
    score = [oddrow.scan(rows, **{side: "approved"})["anomaly_score"][9] for side in ("only_low", "only_high")]
    assert score[0] > score[1] + 2


def test_steering_is_saved_with_the_model(tmp_path):
    detector = oddrow.Detector(only_high="amount", weight={"age": 2}).fit(table())
    detector.save(tmp_path / "model.oddrow")
    loaded = oddrow.load(tmp_path / "model.oddrow")
    assert (loaded.anomaly_score(table()) == detector.anomaly_score(table())).all()
    assert (loaded.fit(table()).anomaly_score(table()) == detector.anomaly_score(table())).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"only_high": "cost"}, "'cost', which is not among"),
        ({"only_low": "office"}, "is a category"),
        ({"only_low": "age", "only_high": "age"}, "both"),
        ({"weight": {"age": 1e6}}, "from 0 to 1,000"),
        ({"method": "forest", "only_high": "age"}, "only.high"),
    ],
)
def test_steering_that_cannot_work_is_refused(options, words):
    with pytest.raises(oddrow.OddrowError, match=words):
        oddrow.scan(table(), **options)
