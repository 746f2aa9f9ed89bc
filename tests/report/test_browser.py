"""The report in a real browser, opened as a local file."""

import csv
import re

import polars as pl
import pytest

from oddrow.report.html import environment
from oddrow.report.listing import ListColumn, Listing, Opened
from oddrow.report.page import write_report
from tests.report import chromium
from tests.report.scans import MARKUP, found, payments, scanned

pytestmark = pytest.mark.skipif(chromium.PATH is None, reason="needs chromium on PATH")
SHOP, LISTED = f"shop {MARKUP}", 120


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield chromium.launch(playwright)


@pytest.fixture(scope="module")
def scan():
    frame = payments().with_columns(pl.col("shop").replace({"fuel": MARKUP, "books": "=1+1;x"})).rename({"shop": SHOP})
    return scanned(frame.with_columns(frame["amount"].scatter([7, 107], [5556.6, 11216.0])), "fraud", top=LISTED)


@pytest.fixture(scope="module")
def rows(scan):
    return scan.table.cells(scan.ranked(LISTED))


@pytest.fixture(scope="module")
def address(scan, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(found(scan, source="private/<b>$x$.csv"), path, f"oddrow scan '{MARKUP}'")
    return path.as_uri()


@pytest.fixture
def page(browser, address):
    """The open report. Whatever a test does to it must raise no error and fetch nothing."""
    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(address)
    yield page
    page.close()
    assert not errors
    assert all(url.startswith((address, "data:", "blob:")) or url.endswith("cases.html") for url in requests)


def column(page, heading):
    return page.locator(f"#listing .row td[data-name='{heading}']").all_text_contents()


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def add_filter(page, name, test, value):
    if not page.locator("#filter").is_visible():
        page.locator("#filter-toggle").click()
    page.locator("#filter-column").select_option(label=name)
    page.locator("#filter-test").select_option(label=test)
    page.locator("#filter-value").fill(value)
    press(page, "Add filter")


def status(page):
    return page.get_by_role("status").text_content()


def test_headings_sort_all_the_listed_rows_by_value(page, rows):
    assert column(page, "payment_id") == rows["payment_id"][:10].to_list()
    for descending in True, False:
        press(page, "amount")
        amounts = [float(text.replace(",", "")) for text in column(page, "amount")]
        assert amounts == rows["amount"].sort(descending=descending)[:10].to_list()
    press(page, "payment_id")
    press(page, "Show all")
    assert column(page, "payment_id") == sorted(rows["payment_id"])


def test_search_finds_what_was_meant_and_marks_it(page, rows):
    last, search = rows["payment_id"][-1], page.get_by_role("searchbox")
    for typed, marked in (f" {last.lower()} ", last), ("5556.60", "5,556.60"), ("£5,556", "5,556.60"):
        search.fill(typed)
        assert page.locator("#listing mark").all_text_contents() == [marked]
        assert status(page) == f"1 of {LISTED} rows matches."
    search.fill("1121")
    assert "11,216.00" not in column(page, "amount")
    search.fill("row 108")
    assert column(page, "amount") == ["11,216.00"]
    search.fill("no such thing")
    assert status(page).startswith("None of")


def test_any_column_can_be_added_and_filtered(page, rows):
    press(page, "Columns")
    page.get_by_label("Leading reason").check()
    assert column(page, "Leading reason")[0] == "amount: out of range"
    add_filter(page, "amount", "is at least", "1,000")
    add_filter(page, "time", "is at most", "2025-03")
    add_filter(page, SHOP, "is not", "COFFEE")
    wanted = rows.filter(pl.col("amount") >= 1000, pl.col("time").dt.month() == 3, pl.col(SHOP) != "coffee")
    assert 0 < len(wanted) < 10
    for _ in range(2):  # the address keeps all of it
        assert column(page, "payment_id") == wanted["payment_id"].to_list()
        assert column(page, "Leading reason")
        page.get_by_role("link", name="Scores").click()
        page.reload()


def test_going_back_undoes_a_search(page):
    page.get_by_role("searchbox").press_sequentially("P000007")
    assert len(column(page, "Row")) == 1
    page.evaluate("history.back()")
    page.get_by_text(f"{LISTED} rows; the first 10").wait_for()
    assert page.get_by_role("searchbox").input_value() == ""


def test_a_group_or_a_reason_links_to_its_rows(page, rows):
    page.locator("#rates").get_by_role("link", name="coffee").click()
    assert status(page).startswith(f"{(rows[SHOP] == 'coffee').sum()} of")
    page.locator("#reasons a").first.click()
    assert status(page).startswith(re.search(r"(\d+) rows", page.locator("#reasons li").first.text_content())[1])


def test_the_matching_rows_can_be_taken_away_with_all_their_cells(page, rows):
    add_filter(page, SHOP, "contains", "1+1")
    with page.expect_download() as download:
        press(page, "Download")
    lines = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    wanted = rows.filter(pl.col(SHOP) == "=1+1;x")
    assert [(line["payment_id"], float(line["amount"])) for line in lines] == wanted["payment_id", "amount"].rows()
    assert {line[SHOP] for line in lines} == {"'=1+1;x"}
    assert lines[0]["Why"]
    page.evaluate("() => { navigator.clipboard.writeText = async (text) => { window.copied = text } }")
    press(page, "Copy")
    assert list(csv.DictReader(page.evaluate("copied").splitlines(), delimiter="\t")) == lines


def test_the_keyboard_alone_works_the_list_and_never_loses_its_place(page, rows):
    def tab_to(text):
        for _ in range(40):
            page.keyboard.press("Tab")
            if focused() == text:
                return page.keyboard.press("Enter")
        raise AssertionError(f"Tab never reached {text}")

    def focused():
        return page.evaluate("document.activeElement.textContent")

    tab_to("1")
    assert page.locator(".detail .bars bdi").first.text_content() == "amount"
    assert page.locator(".detail dd").all_text_contents() == [*map(str, rows.row(0))]
    page.keyboard.press("Enter")
    assert not page.locator(".detail").count()
    tab_to(f"Show all {LISTED}")
    assert focused() == "11"
    page.get_by_role("searchbox").focus()
    tab_to("amount")
    assert focused() == "amount"
    page.get_by_role("searchbox").focus()
    tab_to("Filter")
    for key in "Tab", "Tab", *"9000", "Enter", "Escape":
        page.keyboard.press(key)
    assert status(page).startswith(f"{(rows['amount'] >= 9000).sum()} of")
    assert focused() == "Filter"
    tab_to("Columns")
    page.keyboard.press("Space")
    assert not column(page, "Row")


def test_markup_stays_text(page):
    page.get_by_role("searchbox").fill("onerror")
    page.locator("#listing .why").first.click()
    assert MARKUP in page.locator(".detail dd").all_text_contents()
    assert SHOP in page.locator(".detail dt").all_text_contents()
    assert page.title() == "Anomaly report: <b>$x$.csv"
    assert page.locator("img").count() == page.locator("figure").count() == 6
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


@pytest.mark.parametrize("width", [360, 768, 1024])
def test_nothing_spills_past_the_edge(page, width):
    page.set_viewport_size({"width": width, "height": 740})
    page.locator("#listing .why").first.click()
    page.locator("#filter-toggle").click()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate(
        """[...document.querySelectorAll('.pinned')].every(
            text => text.getBoundingClientRect().right <= text.closest('.scroll').getBoundingClientRect().right)"""
    )


def test_the_page_is_dark_on_a_dark_screen_but_not_on_paper(page):
    for media, is_dark in ("screen", True), ("print", False):
        page.emulate_media(media=media, color_scheme="dark")
        ink = page.evaluate("getComputedStyle(document.body).color")
        assert (int(re.search(r"\d+", ink)[0]) > 128) == is_dark


def test_printing_shows_every_matching_row_and_the_filter(page, rows):
    add_filter(page, SHOP, "is", "coffee")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("#listing .row:visible").count() == (rows[SHOP] == "coffee").sum() > 25
    assert page.get_by_text(f"{SHOP} is coffee", exact=True).is_visible()
    assert not page.locator("input:visible, #all:visible").count()


def test_a_list_of_cases_opens_to_tables_and_says_what_it_did_not_search(page, tmp_path):
    cases = Listing("case", [ListColumn("Kind", ["split"])], [Opened(["card"], [["4111 1111 1111 1111"]])], total=7)
    source = (
        '{% extends "base.html" %}{% from "parts.html" import listing %}{% block main %}{{ listing(c) }}{% endblock %}'
    )
    (tmp_path / "cases.html").write_bytes(environment().from_string(source).render(c=cases).encode())
    page.goto((tmp_path / "cases.html").as_uri())
    page.get_by_role("searchbox").fill("split")
    assert status(page) == "1 of 1 case matches. The other 6 are not in this file, and were not searched."
    page.locator("#listing .row").click()
    assert page.locator(".lines td").all_text_contents() == ["****1111"]


def test_the_first_rows_read_where_scripts_are_off(browser, address):
    page = browser.new_page(java_script_enabled=False)
    page.goto(address)
    assert page.locator("#listing tbody tr:visible").count() == 100
    assert not page.get_by_role("searchbox").count()
