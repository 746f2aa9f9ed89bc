import openpyxl
import pandas as pd
import polars as pl
import pytest

import oddrow
from tests.cases.ledgers import honest, paid, with_rows

FIRST = [paid(day, 2417.83, "INV-40213") for day in (10, 15)]
SECOND = [paid(day, 1190.45, "INV-77410", "Elmby Ltd") for day in (21, 24)]


def _mark(path, verdicts):
    book = openpyxl.load_workbook(path)
    for row in book["cases"].iter_rows(min_row=2):
        row[1].value, row[2].value = verdicts.get(row[4].value, (None, None))
    book.save(path)


def test_the_cases_come_as_the_callers_kind_of_frame():
    frame = with_rows(*FIRST)
    cases = oddrow.audit(frame, amount="amount", time="date", party="vendor", limits=5000)
    assert cases.columns[:5] == ["kind", "party", "amount", "reason", "rows"]
    assert cases.row(0)[:3] == ("duplicate", "Ashby Ltd", 2417.83)
    theirs = oddrow.audit(frame.to_pandas(), party=["vendor"], limits=[5000])
    assert isinstance(theirs, pd.DataFrame)
    assert theirs["rows"][0] == [1, 2]
    assert oddrow.audit(honest().head(20)).schema == cases.schema


def test_the_workbook_holds_the_cases_their_rows_and_the_guesses(tmp_path):
    rows = [row | {"vendor": "=cmd()"} for row in FIRST]
    oddrow.audit(with_rows(*rows), out=tmp_path / "cases.xlsx")
    book = openpyxl.load_workbook(tmp_path / "cases.xlsx")
    header, first = list(book["cases"].values)[:2]
    assert (
        dict(zip(header, first, strict=True)).items()
        >= {"kind": "duplicate", "rows": "1, 2", "party": "=cmd()"}.items()
    )
    assert book["cases"]["E2"].data_type == "s"
    assert list(book["rows"].values)[1] == (1, "duplicate", 1, *rows[0].values())
    assert dict(book["run"].values)["document"] == "invoice"


def test_a_case_marked_fine_stays_away_until_it_grows(tmp_path):
    january, february = tmp_path / "january.xlsx", tmp_path / "february.xlsx"
    oddrow.audit(with_rows(*FIRST, *SECOND), out=january)
    _mark(january, {"Ashby Ltd": ("fine", "refunded"), "Elmby Ltd": ("confirmed", "chasing")})
    later = with_rows(paid(270, 55.2), *SECOND, *FIRST).reverse()
    assert oddrow.audit(later, reviewed=january, out=february)["party"].to_list() == ["Elmby Ltd"]
    assert list(openpyxl.load_workbook(february)["cases"].values)[1][1:3] == ("confirmed", "chasing")
    # The latest workbook hands the older verdicts on.
    assert oddrow.audit(later, reviewed=february)["party"].to_list() == ["Elmby Ltd"]
    grown = oddrow.audit(with_rows(*FIRST, paid(52, 2417.83, "INV-40213")), reviewed=february)
    assert grown["reason"][0].endswith("It was marked fine at 2 rows and 2,417.83")


def test_verdicts_can_be_typed_into_the_csv_or_added_to_the_frame(tmp_path):
    frame = with_rows(*FIRST)
    cases = oddrow.audit(frame, out=tmp_path / "cases.csv")
    pl.read_csv(tmp_path / "cases.csv").with_columns(verdict=pl.lit("fine")).write_csv(tmp_path / "marked.csv")
    for reviewed in (tmp_path / "marked.csv", cases.with_columns(verdict=0)):
        assert oddrow.audit(frame, reviewed=reviewed).is_empty()


def test_a_workbook_with_verdicts_is_not_written_over(tmp_path):
    path, frame = tmp_path / "cases.xlsx", with_rows(*FIRST)
    for _ in range(2):
        oddrow.audit(frame, out=path)
    _mark(path, {"Ashby Ltd": ("unsure", None)})
    before = path.read_bytes()
    with pytest.raises(oddrow.OddrowError, match="holds verdicts"):
        oddrow.audit(frame, out=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("limit", [0, -5, float("nan"), "5k"])
def test_a_limit_must_be_an_amount(limit):
    with pytest.raises(oddrow.OddrowError, match="a limit is an amount above 0"):
        oddrow.audit(honest(), limits=[limit])
