import numpy as np
import polars as pl

from tests.cases.ledgers import audited, found, honest, paid, rows_of, with_rows

PARTS = [paid(10, 4850.10), paid(10, 4920.75), paid(11, 4790.00)]


def test_parts_under_a_given_limit_are_one_case():
    (case,) = found(with_rows(*PARTS), "split", limits=[5000])
    assert (case["rows"], case["amount"]) == ([1, 2, 3], 14560.85)
    assert "4,850.10, 4,920.75 and 4,790.00" in case["reason"]
    assert "the limit of 5,000" in case["reason"]


def test_without_a_limit_a_clear_run_under_a_round_figure_is_listed_as_a_guess():
    (case,) = found(with_rows(*PARTS), "split")
    assert "5,000, which may be a limit" in case["reason"]
    assert not found(with_rows(*PARTS), "split", limits=[20_000])


def test_parts_far_apart_or_over_the_limit_are_no_split():
    apart = [paid(day, 4800 + day) for day in (10, 60, 120)]
    over = [paid(200, 5010), paid(200, 5100.5), paid(201, 5050)]
    assert not found(with_rows(*apart, *over), "split", limits=[5000])


def test_a_vendor_that_always_bills_in_parts_is_not_listed():
    rng = np.random.default_rng(0)
    days = np.repeat(7 * rng.choice(40, 12, replace=False) + 1, 3)
    habit = [paid(day, round(rng.uniform(4000, 4990), 2), vendor="Partly", buyer=f"E10{day % 2}") for day in days]
    assert rows_of(with_rows(*PARTS, *habit), "split", limits=[5000]) == [[1, 2, 3]]


def test_a_limit_is_found_from_the_pile_up_below_it():
    frame = honest(4000)
    pushed = (pl.col("amount").is_between(1000, 1500)) & (pl.int_range(pl.len()) % 2 == 0)
    under = pl.when(pushed).then(999 - pl.col("amount") % 60).otherwise("amount").alias("amount")
    assert audited(frame.with_columns(under)).ledger.limits == (100_000,)
    assert audited(frame).ledger.limits == ()
