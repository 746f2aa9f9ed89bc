import base64
import html
import json
import re

import numpy as np
import polars as pl
import pytest

from oddrow.detector.options import FitOptions
from oddrow.detector.threshold import CutRequest
from oddrow.pipeline.comparison import Design, compare
from oddrow.pipeline.scanning import scan_table
from oddrow.pipeline.training import fit_and_scan, prepare
from oddrow.report.page import MAX_BYTES, render_report
from oddrow.tables.read.opening import read_table
from tests.report.scans import found, payments, scanned


def words(page):
    return " ".join(re.sub(r"<(style|script).*?</\1>|<[^>]*>", " ", page.decode(), flags=re.DOTALL).split())


def listed(page):
    """The list's data, with each column as its cells."""
    data = json.loads(re.search(rb'id="list-data">(.*?)</script>', page)[1])
    return data | {"cells": {one["name"]: [one["texts"][code] for code in one["codes"]] for one in data["columns"]}}


def test_it_opens_with_the_counts_the_rule_and_the_reasons_and_is_the_same_every_time():
    findings = found(scanned(payments(), "fraud", top=15))
    page = render_report(findings, "oddrow scan payments.csv --top 15")
    opening, rest = words(page).split("is the most unusual")
    for fact in (
        "15 of 1,500 rows flagged in payments.csv",
        "The top 15",
        "15 of 15",
        "amount out of range",
        "are better than chance",
    ):
        assert fact in opening
    for fact in "P000007", "flagging nothing gives 99.00%", "payment_id identifier", "payments.csv --top 15":
        assert fact in rest
    assert page == render_report(findings, "oddrow scan payments.csv --top 15")


def test_a_leading_reason_is_quoted_whole():
    scan = scanned(payments().select("shop", "amount"))
    new = pl.DataFrame({"shop": ["Dr. Also Ran"], "amount": [20.0]})
    findings = found(scan_table(scan.detector, read_table(new), cut=CutRequest(top=1)))
    assert "Dr. Also Ran" in words(render_report(findings, "")).split("is the most unusual")[0]


def test_a_column_spelled_another_way_keeps_its_blame():
    frame = payments().rename({"amount": "net_amount"})
    scan = scan_table(scanned(frame).detector, read_table(frame.rename({"net_amount": "Net Amount"})))
    data = listed(render_report(found(scan), ""))
    assert data["columns"][data["shares"][0][0][0]]["name"] == "Net Amount"


def test_with_nothing_flagged_the_closest_rows_are_shown_as_such():
    text = words(render_report(found(scanned(payments(), threshold=1e30)), ""))
    assert "Nothing flagged" in text
    assert text.count("not flagged") == 20
    assert "Leading reasons" not in text


@pytest.mark.parametrize("n_rows", [0, 1, 600])
def test_scoring_new_rows_under_other_spellings_and_in_other_units(n_rows):
    detector = scanned(payments(), "fraud").detector
    tomorrow = payments().head(n_rows).with_columns(pl.col("amount") * 100).rename({"amount": " AMOUNT"})
    page = render_report(found(scan_table(detector, read_table(tomorrow))), "")
    assert f"Rows checked {n_rows} " in words(page)
    assert ("has drifted" in words(page)) == (n_rows == 600)
    assert not n_rows or " AMOUNT" in listed(page)["cells"]


def test_the_size_limit_holds_for_many_columns_of_long_cells_that_need_escaping():
    rng = np.random.default_rng(0)
    names = [f"{'&' * 90}{number}" for number in range(80)]
    numbers = pl.DataFrame(rng.normal(size=(1100, 80)), schema=names)
    notes = pl.DataFrame({f"{'<' * 90}{n}": [f"{row} {'< ' * 150}" for row in range(1100)] for n in range(12)})
    scan = fit_and_scan(read_table(notes.hstack(numbers)), FitOptions(cut=CutRequest(rate=1)))
    page = render_report(found(scan), "")
    assert len(page) < MAX_BYTES
    assert len(listed(page)["shares"]) == 1000
    assert "columns did not fit" in listed(page)["caveat"]
    assert "The top 1,000 of the 1,100 flagged rows" in words(page)


def test_a_cell_under_the_other_spelling_of_its_column_is_listed():
    table = payments()
    scan = scanned(pl.concat([table[:5], table[5:].rename({"shop": "SHOP"})], how="diagonal"), top=15)
    cells = listed(render_report(found(scan), ""))["cells"]
    assert cells["shop"] == [table["shop"][int(row) - 1] for row in cells["Row"]]
    assert "SHOP" not in cells


def test_thousands_of_flagged_rows_are_all_listed():
    scan = scanned(payments(6000), top=5000)
    assert listed(render_report(found(scan), ""))["cells"]["Row"] == [
        str(row + 1) for row in scan.ranked(scan.n_flagged)
    ]


def test_the_learned_rules_are_shown():
    frame = payments().with_columns(fee=np.round(np.random.default_rng(0).uniform(1, 30, 1500), 2))
    scan = scanned(frame.with_columns(total=(pl.col("amount") + pl.col("fee")).round(2)))
    assert scan.detector.rules
    assert all(rule in html.unescape(words(render_report(found(scan), ""))) for rule in scan.detector.rules)


def test_the_main_amount_is_shown_though_other_columns_take_the_blame():
    rng = np.random.default_rng(0)
    fees = {f"fee {n}": np.round(rng.random(1500) * np.where(np.arange(1500) % 100 == n, 500, 1), 2) for n in range(7)}
    frame = payments().with_columns(**fees, spent=np.round(rng.uniform(10, 90, 1500), 2)).drop("amount")
    assert "spent" in [
        one["name"] for one in listed(render_report(found(scanned(frame)), ""))["columns"] if one["shown"]
    ]


@pytest.mark.parametrize("role", ["identifier", "category", "number"])
def test_card_numbers_and_ignored_cells_stay_out(role):
    cards = 4111_1111_1111_0000 + np.arange(1500) % 9 * 1111
    frame = payments().with_columns(card=cards, note=pl.format("paid with {}", pl.Series(cards)), secret="payment_id")
    options = FitOptions(ignore=("secret", "payment_id"), roles={"card": role}, cut=CutRequest(top=200))
    page = render_report(found(fit_and_scan(read_table(frame), options)), "oddrow scan 4111111111110000.csv")
    pictures = b"".join(map(base64.b64decode, re.findall(rb'base64,([^"]*)"', page)))
    assert not re.search(rb"4,?111,?111,?111|P00\d{4}", page + pictures)
    assert "****2222" in listed(page)["cells"]["card"]


def test_labels_that_the_scores_know_nothing_of_are_announced_first():
    frame = payments().with_columns(fraud=pl.int_range(pl.len()) % 10 == 3)
    page = render_report(found(scanned(frame, "fraud")), "")
    assert "no better than chance here" in words(page).split("Rows checked")[0]


def test_a_comparison_names_the_best_method_first():
    contenders = [FitOptions(label="fraud", method="lof", settings={"k": 2}), FitOptions(label="fraud")]
    comparison = compare(prepare(read_table(payments(600)), contenders[0]), contenders, Design(shuffles=2, rows=400))
    opening = words(render_report(found(scanned(payments(600), "fraud")), "", comparison)).split("Flags (")[0]
    assert "auto ranks best here" in opening
    assert re.search(r"Precision at k auto .* lof ", opening)


def test_rows_that_were_left_out_are_mentioned(tmp_path):
    (tmp_path / "a.csv").write_text("<b>Payments\n\n" + payments().write_csv().replace("\nP000007", "\n\nP000007"))
    page = render_report(found(fit_and_scan(read_table(tmp_path / "a.csv"), FitOptions())), "")
    assert "skipped 1 empty line" in words(page) and b"&lt;b&gt;Payments" in page
