import json

import numpy as np
import polars as pl
import pytest

import oddrow
from oddrow.detector.explanation import Explanation
from oddrow.reasons.record import Cell, Reason
from oddrow.reasons.wording import sentence
from oddrow.tables.read.opening import read_table

AMOUNT, CARD = (Cell("amount", 9.0, "9"),), (Cell("card", "the same", "the same"),)


@pytest.mark.parametrize(
    ("kind", "facts", "words"),
    [
        ("gap", {"seconds": 40}, "40 seconds after the previous row for this card"),
        ("gap", {"seconds": 3 * 86_400}, "3 days after the previous row for this card"),
        ("burst", {"rows": 1, "window": "hour"}, "1 earlier row for this card within the hour"),
        ("ratio", {"ratio": 1200}, "amount 9 is 1,200 times the usual for this card"),
        ("ratio", {"ratio": 0.04}, "amount 9 is 0.04 times the usual for this card"),
        ("difference", {"difference": -2.5}, "amount 9 is 2.5 below the usual for this card"),
        ("first", {"is_new": True}, "amount 9 is new for this card"),
    ],
)
def test_history_in_words(kind, facts, words):
    assert sentence([Reason(kind, AMOUNT, CARD, facts=facts)]) == words


def test_a_ratio_quotes_the_earlier_rows_mean_and_names_its_cell_once():
    amounts = [*np.random.default_rng(0).lognormal(3, 0.3, 1996).round(2), 10.0, 20.0, 40.0, 2000.0]
    cards = [f"card {row % 40}" for row in range(1996)] + ["new card"] * 4
    table = pl.DataFrame({"card": cards, "at": pl.from_epoch(pl.Series(range(0, 2 * 10**7, 10**4))), "amount": amounts})
    reason = oddrow.scan(table, entity="card", time="at")["reason"][-1]
    assert "100 times the usual for this card (20.00 over its earlier rows)" in reason
    assert reason.count("2,000.00") == 1


def test_a_record_names_the_cell_its_peers_and_what_was_usual():
    random = np.random.default_rng(0)
    shop = random.choice(["cafe", "garage"], 2000)
    table = pl.DataFrame(
        {"shop": shop, "amount": (np.where(shop == "cafe", 5, 300) * random.uniform(1, 2, 2000)).round(2)}
    )
    fitted, row = oddrow.Detector().fit(table).fitted_, read_table({"shop": ["cafe"], "amount": [400.0]})
    why = Explanation(fitted, fitted.layout.values(row), lambda: row.cells().to_dict())
    record = json.loads(json.dumps(why.records[0][0].to_dict()))
    assert (record["columns"][0], record["values"][0], record["compared_with"]) == ("amount", 400, {"shop": "cafe"})
    assert all(5 <= end <= 10 and f"{end:.2f}" in why.reasons[0] for end in record["usual"])
    assert record["usual"]
