import numpy as np
import polars as pl

from oddrow.report.scan_listing import ListedRows, Room
from tests.report.scans import found, payments, scanned


def listed(frame, **cut):
    findings = found(scanned(frame, **cut))
    listing = ListedRows(findings.top, findings.detector).listing(Room(1000, 60, 200))
    return {column.name: column for column in listing.columns}


def test_an_amount_keeps_its_currency_and_sorts_by_its_number():
    amounts = payments()["amount"]
    columns = listed(pl.DataFrame({"paid": [f"{'$¥'[row % 2]}{amount:.2f}" for row, amount in enumerate(amounts)]}))
    paid, currency = columns["paid"], columns["paid currency"]
    assert paid.labels is None
    assert [f"{sign}{key:.2f}" for sign, key in zip(currency.labels, paid.keys, strict=True)] == paid.texts


def test_an_unreadable_cell_is_shown_as_it_came():
    amount = listed(payments().with_columns(payments()["amount"].cast(pl.String).scatter(3, "1O4.20")))["amount"]
    assert np.isnan(amount.keys[amount.labels.index("1O4.20")])
