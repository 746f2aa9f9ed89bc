"""The review page in a real browser, against a real server."""

import pytest

from oddrow.cases.reviews import read_reviews
from tests.report import chromium
from tests.report.scans import MARKUP
from tests.review.sittings import CARD, ledger_scan, planted, served

pytestmark = pytest.mark.skipif(chromium.PATH is None, reason="needs chromium on PATH")
sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
expect.set_options(timeout=60_000)  # the first verdict may wait for kernels to compile


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield chromium.launch(playwright)


@pytest.fixture
def review(tmp_path):
    with served(ledger_scan(), tmp_path / "ledger.csv.review.sqlite") as running:
        yield running


@pytest.fixture
def tab(browser, review):
    """Opens the page. Whatever a test does to it must raise no error and fetch nothing from elsewhere."""
    context, requests, errors = browser.new_context(viewport={"width": 1300, "height": 800}), [], []

    def opened():
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(review.address)
        page.locator("#name").wait_for()
        return page

    yield opened
    context.close()
    assert not errors and all(url.startswith((review.address.split("?")[0], "data:", "blob:")) for url in requests)


def press(page, key, said):
    page.evaluate("byId('said').textContent = ''")
    page.keyboard.press(key)
    expect(page.locator("#said")).to_contain_text(said)
    page.evaluate("review.turn")


def settle(page):
    expect(page.locator("#listing")).to_have_attribute("aria-busy", "false")


def ids(page):
    return page.evaluate("review.view.ids")


def verdicts(review, noun="row"):
    return review.session.queues[noun].marks.standing.verdicts


def test_the_keyboard_alone_marks_annotates_and_undoes(tab, review):
    page = tab()
    first, second = ids(page)[:2]
    page.keyboard.press("n")
    page.keyboard.type(f"cfu {MARKUP} {CARD}")
    press(page, "Enter", "Saved the note")
    assert not verdicts(review) and page.locator("#note").input_value() == f"cfu {MARKUP} ****1111"
    press(page, "c", f"Row {first + 1:,} marked confirmed")
    press(page, "f", f"Row {second + 1:,} marked fine")
    assert verdicts(review) == {first: "confirmed", second: "fine"}
    page.reload()
    page.locator("#name").wait_for()
    press(page, "z", "Undone")
    expect(page.locator("#name")).to_have_text(f"Row {second + 1:,}")
    assert verdicts(review) == {first: "confirmed"}
    page.get_by_role("button", name="Reviewed", exact=True).focus()
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_have_text("confirmed")
    expect(page.locator("#listing")).to_contain_text(MARKUP)
    press(page, "x", "has no verdict")
    assert not verdicts(review) and not page.locator("img").count() and CARD not in page.content()


def test_keys_that_are_typed_ahead_each_mark_one_item(tab, review):
    page = tab()
    page.keyboard.type("cfuc")
    page.evaluate("review.turn")
    assert list(verdicts(review).items()) == list(
        zip(ids(page), ["confirmed", "fine", "unsure", "confirmed"], strict=False)
    )


def test_a_new_order_leaves_the_item_being_read_where_it_is(tab, review):
    page, rows = tab(), review.session.rows
    page.keyboard.type("jjj")
    page.evaluate("review.turn")
    before, name, box = ids(page), page.locator("#name").text_content(), page.locator("[aria-current]").bounding_box()
    other_tabs = [row for row in planted("overbilling") if row not in before[:4]][:4]
    rows.marks.judge(other_tabs, "confirmed")
    expect(page.locator("#progress")).to_contain_text("Confirmed4")
    settle(page)
    after = ids(page)
    assert after[:4] == before[:4] and after[4:] != before[4:]
    assert after[4:] == [row for row in rows.order.items if row not in before[:4]]
    assert (page.locator("#name").text_content(), page.locator("[aria-current]").bounding_box()) == (name, box)


def test_a_group_is_marked_and_undone_at_once_without_those_left_out(tab, review):
    page, rows = tab(), review.session.rows
    row = next(row for row in ids(page) if len(rows.like(row)) > 2)
    page.evaluate(f"review.show({row})")
    left_out, *group = rows.like(row)
    page.locator("#group summary").click()
    page.locator(f"#group input[value='{left_out}']").uncheck()
    press(page, "Shift+F", f"{len(group) + 1} rows marked fine")
    assert set(verdicts(review)) == {row, *group}
    press(page, "z", "Undone")
    assert not verdicts(review)


def test_the_cases_that_match_a_search_are_marked_and_exported(tab, review, tmp_path):
    page = tab()
    page.locator("[data-noun=case]").click()
    page.locator("#case-rows").wait_for()
    page.keyboard.press("/")
    page.keyboard.type("twice")
    page.locator("#matching .confirmed").click()
    expect(page.locator("#said")).to_contain_text("3 cases marked confirmed")
    cases = review.session.queues["case"].audit.cases
    assert [cases[case].kind for case in verdicts(review, "case")] == ["duplicate"] * 3
    with page.expect_download() as download:
        page.locator("#export").click()
    download.value.save_as(path := tmp_path / download.value.suggested_filename)
    assert read_reviews([path])["verdict"].to_list() == ["confirmed"] * 3
    expect(page.locator("#item")).to_have_text("Nothing that matches is left to review")
    page.locator(".chip").click()
    page.locator("#case-rows [data-row]").first.click()
    expect(page.locator("#name")).to_contain_text("Row ")


def test_two_tabs_keep_each_others_verdicts_and_notes(tab, review):
    one, two = tab(), tab()
    row = ids(one)[0]
    for page, words in (one, "rang them"), (two, "no receipt"):
        page.locator("#note").fill(words)
        press(page, "Enter", "Saved the note")
    assert two.locator("#note").input_value() == "rang them\nno receipt"
    press(one, "c", "marked confirmed")
    expect(two.locator("#verdict")).to_have_text("confirmed")
    press(two, "z", "no verdict to undo")
    assert verdicts(review) == {row: "confirmed"}


def test_a_verdict_that_was_not_saved_is_not_shown_as_saved(tab, review):
    page = tab()
    name = page.locator("#name").text_content()
    review.session.store.close()
    press(page, "c", "Not saved")
    assert page.locator("#name").text_content() == name and page.locator("#verdict").is_hidden()


@pytest.mark.parametrize("width", [1024, 768, 360])
def test_a_narrow_screen_has_the_verdicts_in_reach_and_nothing_off_its_side(tab, width):
    page = tab()
    page.set_viewport_size({"width": width, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for control in page.locator("#actions > *").all():
        box = control.bounding_box()
        assert box["y"] + box["height"] <= 700 and box["x"] + box["width"] <= width and box["width"] >= 24
