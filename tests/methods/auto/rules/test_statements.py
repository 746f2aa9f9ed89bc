"""The rules as a user meets them: listed, quoted in reasons, saved and steered."""

import re

import numpy as np
import polars as pl
import pytest

import oddrow
from benchmarks.rules.orders import orders

TABLE, WRONG = orders(1500, 3, 1)
TIME = r"20[\d :-]+"


@pytest.fixture(scope="module")
def detector():
    return oddrow.Detector().fit(TABLE)


def test_each_fact_is_listed_once(detector):
    assert [re.sub(r" \([^()]*rows?\)$", "", line) for line in detector.rules_] == [
        "gross = net + tax + fee",
        "net = qty x price x (1 - discount / 100)",
        "tax = net x 0, 0.07 or 0.19, by vat",
        "shipped is not before ordered",
        "shipped is usually 2 days after ordered",
        "price is similar among rows with the same item",
        "postcode determines town",
        "reference has the shape AA-999999 and the same first letters",
        "item has the shape A99999 and the same first letters",
    ]


@pytest.mark.parametrize(
    ("kind", "column", "pattern"),
    [
        ("sum", "gross", r"gross [\d,.]+, but net \+ tax \+ fee is [\d,.]+; that holds in 99.9\d?% of rows"),
        ("product", "net", r"net [\d,.]+, but qty x price.* is [\d,.]+; that holds"),
        ("rate", "tax", r"tax [\d,.]+, but net x 0\.(07|19) is [\d,.]+ where vat is \w+; that holds"),
        ("price", "price", r"price [\d,.]+; where item is P\d+ it is usually about [\d,.]+"),
        ("order", "shipped", rf"shipped {TIME} is before ordered {TIME}; they are in order in 99"),
        ("gap", "shipped", rf"shipped {TIME} is \d+ days after ordered {TIME}; it is usually 2 days after it"),
        ("town", "town", r"town Town \d+, but where postcode is PC\d+ it is usually Town \d+; postcode determines"),
        ("code", "reference", r"reference '.+' has the shape .+; it has the shape AA-999999 and"),
    ],
)
def test_a_reason_states_the_rule(detector, kind, column, pattern):
    found = detector.scan_record(TABLE.row(WRONG[kind].item(), named=True))
    assert (found["is_anomaly"], found["top_column"]) == (True, column)
    assert re.match(pattern, found["reason"])


def test_the_expected_value_is_the_users_own_sum(detector):
    row = TABLE.row(WRONG["sum"].item(), named=True)
    assert f" is {row['net'] + row['tax'] + row.get('fee', 0):,.2f};" in detector.scan_record(row)["reason"]


def test_a_saved_model_scores_alike_and_keeps_no_text(detector, tmp_path):
    detector.save(path := tmp_path / "model.oddrow")
    loaded = oddrow.load(path)
    np.testing.assert_array_equal(loaded.anomaly_score(TABLE), detector.anomaly_score(TABLE))
    assert loaded.rules_ == detector.rules_
    assert "it is usually another" in loaded.scan_record(TABLE.row(WRONG["town"].item(), named=True))["reason"]
    assert not re.search(rb"(?i)town \d|pc000|so-", path.read_bytes())


def test_rows_score_alike_alone_shuffled_and_under_other_names(detector):
    scores = detector.anomaly_score(TABLE)
    alone = [detector.scan_record(row)["anomaly_score"] for row in TABLE.head(50).iter_rows(named=True)]
    np.testing.assert_allclose(alone, scores[:50], atol=1e-5)
    np.testing.assert_array_equal(
        oddrow.scan(TABLE.reverse())["anomaly_score"][::-1], oddrow.scan(TABLE)["anomaly_score"]
    )
    renamed = TABLE.rename({name: f"f{len(TABLE.columns) - place}" for place, name in enumerate(TABLE.columns)})
    assert oddrow.scan(renamed)["is_anomaly"].gather(np.concatenate(list(WRONG.values()))).all()


def test_a_large_order_that_adds_up_ranks_below_every_break(detector):
    row = TABLE.drop_nulls().sort("qty").tail(1)
    scores = detector.anomaly_score(pl.concat([row, TABLE[np.concatenate(list(WRONG.values()))]]))
    assert scores[0] < scores[1:].min()


def test_steering_mutes_a_side_of_a_rule():
    row = TABLE.drop_nulls().row(0, named=True)
    steered = oddrow.Detector(only_high="gross").fit(TABLE)
    assert [steered.scan_record(row | {"gross": row["gross"] * k})["is_anomaly"] for k in (0.8, 1.2)] == [False, True]
