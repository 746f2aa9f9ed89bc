import json
import re

import numpy as np
import polars as pl
import pytest

from oddrow.detector.options import FitOptions
from oddrow.detector.threshold import CutRequest
from oddrow.pipeline.fit import fit_and_scan, scan_table
from oddrow.report.listing import Detail, build_listing
from oddrow.report.page import MAX_BYTES, render_report
from oddrow.tables.read.opening import read_table
from tests.report.scans import found, payments, scanned


def words(page):
    return " ".join(re.sub(r"<(style|script).*?</\1>|<[^>]*>", " ", page.decode(), flags=re.DOTALL).split())


def opened(page):
    return json.loads(re.search(rb'id="details">(.*?)</script>', page)[1])


def test_it_opens_with_the_counts_the_rule_and_the_reasons_and_is_the_same_every_time():
    findings = found(scanned(payments(), "fraud", top=15))
    page = render_report(findings, "oddrow scan payments.csv --top 15")
    opening, rest = words(page).split("Every flagged row")
    for fact in "15 of 1,500 rows flagged in payments.csv", "The top 15", "15 of 15", "amount 15 rows":
        assert fact in opening
    for fact in "P000007", "By shop", "flagging nothing gives 99.00%", "payment_id identifier", "payments.csv --top 15":
        assert fact in rest
    assert page == render_report(findings, "oddrow scan payments.csv --top 15")


def test_a_leading_reason_is_quoted_whole():
    scan = scanned(payments().select("shop", "amount"))
    new = pl.DataFrame({"shop": ["Dr. Also Ran"], "amount": [20.0]})
    findings = found(scan_table(scan.detector, read_table(new), cut=CutRequest(top=1)))
    assert "Dr. Also Ran" in words(render_report(findings, "")).split("Every flagged row")[0]


def test_a_column_spelled_another_way_keeps_its_blame():
    frame = payments().rename({"amount": "net_amount"})
    scan = scan_table(scanned(frame).detector, read_table(frame.rename({"net_amount": "Net Amount"})))
    details = opened(render_report(found(scan), ""))
    assert details["names"][details["details"][0]["blame"][0][0]] == "Net Amount"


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
    assert not n_rows or " AMOUNT" in opened(page)["names"]


def test_the_size_limit_holds_for_many_columns_of_long_cells_that_need_escaping():
    rng = np.random.default_rng(0)
    names = [f"{'&' * 90}{number}" for number in range(80)]
    numbers = pl.DataFrame(rng.normal(size=(1100, 80)), schema=names)
    notes = pl.DataFrame({f"{'<' * 90}{n}": [f"{row} {'< ' * 150}" for row in range(1100)] for n in range(12)})
    scan = fit_and_scan(read_table(notes.hstack(numbers)), FitOptions(cut=CutRequest(rate=1)))
    page = render_report(found(scan), "")
    assert len(page) < MAX_BYTES
    assert len(opened(page)["details"]) == 1000
    assert len(opened(page)["details"][0]["values"]) < 60  # it fits only because it holds less
    assert "The top 1,000 of the 1,100 flagged rows" in words(page)


def test_a_cell_under_the_other_spelling_of_its_column_is_listed():
    table = payments()
    scan = scanned(pl.concat([table[:5], table[5:].rename({"shop": "SHOP"})], how="diagonal"), top=15)
    listing = build_listing(found(scan), Detail(60, 200))
    place = [heading.name for heading in listing.headings].index("shop")
    assert all(row["cells"][place].text == table["shop"][row["row"] - 1] for row in listing.rows)


def test_rows_that_were_left_out_are_mentioned(tmp_path):
    (tmp_path / "a.csv").write_text("<b>Payments\n\n" + payments().write_csv().replace("\nP000007", "\n\nP000007"))
    page = render_report(found(fit_and_scan(read_table(tmp_path / "a.csv"), FitOptions())), "")
    assert "skipped 1 empty line" in words(page) and b"&lt;b&gt;Payments" in page
