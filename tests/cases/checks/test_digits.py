import numpy as np
import polars as pl

from tests.cases.ledgers import audited, found, honest, with_rows


def _with_amounts(amounts):
    return with_rows(*honest(len(amounts), 1).with_columns(amount=np.round(amounts, 2)).to_dicts())


def test_one_amount_paid_to_many_parties_is_a_case_with_its_rows():
    (case,) = found(_with_amounts(np.full(20, 1873.4)), "digits")
    assert case["rows"] == list(range(1, 21))
    assert case["reason"].startswith("exactly 1,873.40 appears 20 times")


def test_a_spike_in_the_leading_digits_is_a_case_with_its_rows():
    frame = _with_amounts(np.random.default_rng(0).uniform(730, 739.9, 60))
    (case,) = found(frame, "digits")
    assert "start with 73" in case["reason"]
    assert set(range(1, 61)) <= set(case["rows"])
    assert frame["amount"][np.array(case["rows"]) - 1].is_between(730, 740).all()


def test_round_amounts_are_no_spike():
    is_quoted = pl.int_range(pl.len()) % 4 == 0
    quoted = pl.when(is_quoted).then((pl.col("amount") / 50).ceil() * 50).otherwise("amount")
    assert not found(honest().with_columns(amount=quoted), "digits")


def test_a_column_that_cannot_follow_the_law_is_not_checked():
    salaries = np.r_[np.full(30, 3873.4), np.random.default_rng(0).normal(3500, 400, 1470)].round(2)
    result = audited(honest().with_columns(amount=salaries))
    assert result.not_checked["digits"].startswith("Benford's law does not apply: nearly all amounts lie between")
    assert result.to_dict()["digits"] is None
