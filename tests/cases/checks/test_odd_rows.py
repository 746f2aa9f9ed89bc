import polars as pl

from tests.cases.ledgers import found, paid, with_rows


def test_flags_of_one_party_and_one_reason_are_one_case():
    huge = [paid(day, amount) for day, amount in ((10, 910_000.5), (57, 1_730_000.25), (155, 640_000.75))]
    (case,) = found(with_rows(*huge), "odd rows")
    assert (case["party"], case["rows"], case["amount"]) == ("Ashby Ltd", [1, 2, 3], 3_280_001.5)
    assert "1,730,000.25" in case["reason"]


def test_a_routine_charge_and_a_cancelled_slip_are_not_listed():
    weekly = [paid(7 * week, 250_000, vendor="Payroll") for week in range(9)]
    assert not found(with_rows(*weekly, paid(10, 999_999), paid(11, -999_999)), "odd rows")


def test_an_unreadable_amount_is_a_case():
    text = pl.when(pl.int_range(pl.len()) == 0).then(pl.lit("1O4.20")).otherwise(pl.col("amount").cast(pl.String))
    (case,) = found(with_rows(paid(10, 1)).with_columns(amount=text), "odd rows")
    assert case["rows"] == [1]
    assert "1O4.20" in case["reason"]
