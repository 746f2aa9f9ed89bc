"""The page's requests: who may make them, and what they do to the queue, the store and the exports."""

import html
import json
import sqlite3

import numpy as np
import polars as pl
import pytest

import oddrow
from oddrow.cases.reviews import read_reviews
from oddrow.detector.options import FitOptions
from oddrow.errors import OddrowError
from oddrow.feedback.learning import Candidates
from oddrow.pipeline.scanning import scan_table
from oddrow.pipeline.training import fit_and_scan
from oddrow.tables.read.opening import read_table
from oddrow.tables.read.verdicts import read_reviewed
from tests.report.scans import MARKUP, payments, scanned
from tests.review.sittings import CARD, PORT, TOKEN, ledger, ledger_scan, planted, sitting


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ledger.csv.review.sqlite"


@pytest.fixture
def page(path):
    with sitting(ledger_scan(), path) as page:
        yield page


REFUSED = {
    "no token": {"query_string": {}},
    "a wrong token": {"query_string": {"token": TOKEN[:-1] + "é"}},
    "a foreign host": {"base_url": f"http://example.test:{PORT}"},
    "another port": {"base_url": f"http://127.0.0.1:{PORT + 1}"},
    "a foreign origin": {"headers": {"Origin": "http://example.test"}},
    "a local origin on another port": {"headers": {"Origin": f"http://127.0.0.1:{PORT + 1}"}},
    "a hidden origin": {"headers": {"Origin": "null"}},
}


def test_every_route_refuses_a_request_that_is_not_the_pages_own(page):
    body = {"items": [0], "verdict": "fine", "note": "x", "action": 1}
    for rule in page.client.application.url_map.iter_rules():
        path = rule.rule.replace("<noun>", "row").replace("<int:item>", "0")
        for how, options in REFUSED.items():
            response = page.send(path, body if "POST" in rule.methods else None, **options)
            assert response.status_code == 403 and TOKEN not in response.text, (path, how)
    assert page.send("/nowhere", query_string={}).status_code == 403 and not page.session.store.actions("row")
    own = {"base_url": f"http://localhost:{PORT}", "headers": {"Origin": f"http://localhost:{PORT}"}}
    assert page.send("/rows/verdict", body, **own).status_code == 200


@pytest.mark.parametrize(
    "body",
    [[], {"items": [0], "verdict": "maybe"}, *({"items": [item], "verdict": "fine"} for item in (-1, 1200, "0"))],
)
def test_a_malformed_verdict_is_refused(page, body):
    assert page.send("/rows/verdict", body).status_code in (400, 404) and not page.verdicts()


def test_the_order_is_that_of_a_detector_taught_the_same_verdicts(page):
    first, rows = page.order(), [*planted("overbilling")[:4], *planted("")[:3]]
    assert first == ledger_scan().ranked(len(first)).tolist()
    page.judge(rows[:4], "confirmed"), page.judge(rows[4:], "fine"), page.judge([unsure := planted("")[9]], "unsure")
    frame = ledger().drop("planted")
    scores = oddrow.Detector().fit(frame).learn(frame[rows], [1] * 4 + [0] * 3).scan(frame)["anomaly_score"]
    best = [row for row in scores.arg_sort(descending=True) if row not in (*rows, unsure)][:30]
    order, scheme = page.order(), set(planted("overbilling"))
    assert scores[order[:30]].to_list() == pytest.approx(scores[best].to_list())
    assert len(scheme.intersection(order[:30])) >= len(scheme.intersection(first[:30])) + 5


def test_undo_brings_back_what_a_verdict_replaced(page):
    first = page.order()
    row, other, third = first[:3]
    actions = [page.judge([row], "fine")["action"], page.judge([row], "confirmed", group=[other, third])["action"]]
    assert page.verdicts() == dict.fromkeys(first[:3], "confirmed")
    page.ask("/rows/undo", {"action": actions.pop()})
    assert page.verdicts() == {row: "fine"} and page.ask("/rows", reviewed="")["ids"] == [row]
    page.ask("/rows/undo", {"action": actions.pop()})
    assert page.order() == first and page.ask("/rows", reviewed="")["ids"] == []


def test_two_processes_lose_neither_verdicts_nor_notes(page, path):
    with sitting(ledger_scan(), path) as other:
        other.judge([1], "confirmed"), other.ask("/rows/1/note", {"note": "rang them", "was": ""})
        assert page.judge([0], "fine", group=[1, 2])["marked"] == 2
        assert page.ask("/rows/1/note", {"note": "no receipt", "was": ""})["note"] == "rang them\nno receipt"
        assert page.verdicts() == other.verdicts() == {1: "confirmed", 0: "fine", 2: "fine"}
        assert other.ask("/rows/1/note", {"note": "", "was": "rang them\nno receipt"})["note"] == ""


def test_verdicts_follow_their_rows_and_cases_into_a_changed_file(page, path):
    row, case = page.order()[0], page.cases()["kind"].index_of("duplicate")
    page.judge([row], "confirmed"), page.judge([0], "fine"), page.judge([case], "fine", "case")
    page.ask(f"/rows/{row}/note", {"note": "see email"})
    changed = ledger().drop("planted")[1:].sort("total")
    with sitting(scanned(changed), path) as later:
        moved = changed["total"].index_of(ledger()["total"][row])
        assert later.verdicts() == {moved: "confirmed"} and later.ask(f"/rows/{moved}")["note"] == "see email"
        assert "1 more is not in this file" in later.ask("/rows/state")["progress"] and moved not in later.order()
        same = later.cases()["key"].index_of(page.cases()["key"][case])
        assert later.verdicts("case") == {same: "fine"}


def test_a_case_that_has_grown_is_open_again(page, path):
    case = page.cases().row(place := page.cases()["kind"].index_of("duplicate"), named=True)
    page.judge([place], "fine", "case")
    frame = ledger().drop("planted")
    with sitting(scanned(pl.concat([frame, frame[case["rows"][0] - 1]])), path) as later:
        assert later.cases()["key"].index_of(case["key"]) in later.order("case")


def test_a_verdict_on_a_case_moves_the_others_of_its_kind(page):
    kinds = page.cases()["kind"]
    (*duplicates, duplicate), (odd, *odd_rows) = (
        np.flatnonzero(kinds == kind).tolist() for kind in ("duplicate", "odd rows")
    )
    assert page.order("case").index(duplicate) < page.order("case").index(odd)
    page.judge(duplicates, "fine", "case"), page.judge(odd_rows, "confirmed", "case")
    assert page.order("case").index(odd) < page.order("case").index(duplicate)


def test_a_verdict_that_the_disk_refuses_is_not_confirmed(page, path):
    page.session.store._connection.execute("PRAGMA busy_timeout = 0")
    (holder := sqlite3.connect(path)).execute("BEGIN IMMEDIATE")
    response = page.send("/rows/verdict", {"items": [0], "verdict": "fine"})
    holder.close()
    assert response.status_code == 409 and "locked" in response.text and not page.verdicts()


def test_verdicts_are_kept_when_learning_fails(path, monkeypatch):
    def refuse(*_):
        raise OddrowError("too few rows")

    monkeypatch.setattr(Candidates, "learn", refuse)
    with sitting(ledger_scan(), path) as page:
        first = page.order()
        page.judge(first[:1], "fine")
        assert page.order()[:9] == first[1:10] and page.ask("/rows/state")["problem"] == "too few rows"
        assert page.send("/model", {}).status_code == 409


def test_cells_and_notes_stay_text_and_card_numbers_are_masked(page, path):
    row = planted("overbilling")[0]
    page.ask(f"/rows/{row}/note", {"note": f"paid by {CARD}"}), page.judge([row], "confirmed")
    views = [page.ask(f"/rows/{row}"), *(page.ask(f"/cases/{case}") for case in range(len(page.cases())))]
    assert MARKUP in html.unescape(views[0]["html"]) and not any("<img" in view["html"] for view in views)
    sent = json.dumps([views, page.ask("/rows"), page.ask("/rows", reviewed=""), page.ask("/cases")])
    assert CARD not in sent and "paid by ****1111" in sent and CARD.encode() not in path.read_bytes()


def test_like_alerts_share_their_fault_and_its_side(tmp_path):
    frame = payments().drop("fraud").with_columns(payments()["amount"].scatter([8, 108], [-9000.0, -8000.0]))
    with sitting(scanned(frame), tmp_path / "v") as page:
        huge = page.session.rows.like(7)
        assert len(huge) >= 3 and all(row % 100 == 7 for row in huge)
        assert f"{len(huge)} like alerts" in page.ask("/rows/7")["html"]


def test_the_workbooks_hold_the_verdicts_and_teach_the_same_model(page, tmp_path):
    rows = [planted("overbilling")[0], planted("")[0]]
    page.judge(rows[:1], "confirmed"), page.judge(rows[1:], "fine"), page.ask(f"/rows/{rows[1]}/note", {"note": "=1+1"})
    (workbook := tmp_path / "rows.xlsx").write_bytes(page.ask("/rows/workbook"))
    cells = pytest.importorskip("openpyxl").load_workbook(workbook).active
    assert [[cell.value or "" for cell in line[1:4]] for line in cells["2:3"]] == [
        ["confirmed", "", rows[0] + 1],
        ["fine", "=1+1", rows[1] + 1],
    ]
    assert cells["C3"].data_type == "s" and cells["D4"].value == page.order()[0] + 1
    frame, saved = ledger().drop("planted"), oddrow.load(page.ask("/model", {})["path"])
    taught = oddrow.Detector().fit(frame).learn(workbook, "verdict")
    assert saved.scan(frame)["anomaly_score"].to_list() == pytest.approx(taught.scan(frame)["anomaly_score"].to_list())

    keys = page.cases()["key"]
    page.judge([0], "fine", "case"), page.judge([1], "confirmed", "case")
    workbook.write_bytes(page.ask("/cases/workbook"))
    assert dict(read_reviews([workbook])["key", "verdict"].rows()) == {keys[0]: "fine", keys[1]: "confirmed"}


def test_a_saved_model_never_replaces_last_months_and_carries_its_verdicts_on(page, path):
    page.judge(planted("overbilling")[:2], "confirmed")
    first = page.ask("/model", {})
    assert page.ask("/model", {}) == first == {"path": str(path.with_name("ledger-taught.oddrow")), "verdicts": 2}
    scan = scan_table(oddrow.load(first["path"]).fitted_, read_table(ledger().drop("planted")[600:]))
    with sitting(scan, path.with_name("ledger.july.sqlite")) as later:
        assert "Similar rows" in later.ask(f"/rows/{later.order()[0]}")["html"]
        assert len(later.cases()) == len(later.order("case")) and later.ask("/cases/workbook")
        later.judge(later.order()[-1:], "fine")
        assert later.ask("/model", {}) == {"path": str(path.with_name("ledger-taught-2.oddrow")), "verdicts": 3}


ODD_TABLES = {
    "one number": ({"x": [*range(40, 70, 3), 9000] * 2}, {}),
    "only words": ({"a": list("xy" * 30 + "z"), "b": list("pqr" * 20 + "p")}, {}),
    "gaps, and text among numbers": (
        {"x": [*map("{}.5".format, range(60)), "oops", None], "y": [True, False] * 31},
        {},
    ),
    "currencies": ({"paid": [f"{'$€'[n % 2]}{n * 7 % 31}.50" for n in range(80)], "tags": [[1]] * 80}, {}),
    "a history": (payments(300).with_columns(card=pl.int_range(300) % 9), {"entity": "card", "time": "time"}),
    "a forest": (payments(300), {"method": "forest", "label": "fraud"}),
}


@pytest.mark.parametrize("name", ODD_TABLES)
def test_any_table_can_be_reviewed_to_its_end(name, tmp_path):
    cells, options = ODD_TABLES[name]
    scan = fit_and_scan(read_table(pl.DataFrame(cells)), FitOptions(**options))
    with sitting(scan, tmp_path / "v") as page:
        page.ask("/"), page.judge(page.order()[:1], "confirmed")
        for row in *page.order()[:4], *page.verdicts(), scan.n_rows - 1:
            assert f"Row {row + 1}<" in page.ask(f"/rows/{row}")["html"]
        page.judge([], "fine", group=list(range(scan.n_rows)))
        assert page.order() == [] and not page.ask("/rows/state")["problem"]
        (tmp_path / "rows.xlsx").write_bytes(page.ask("/rows/workbook"))
        assert len(read_reviewed(tmp_path / "rows.xlsx").verdicts) == scan.n_rows
