import datetime

import openpyxl
import polars as pl
import pytest

from oddrow.errors import OddrowError
from oddrow.tables.read.verdicts import read_reviewed
from oddrow.tables.write.review_workbook import write_review_workbook
from tests.tables.libreoffice import needs_libreoffice, reviewed_in_calc

ITEMS = pl.DataFrame(
    {
        "reason": ["large", "=1+1", "empty", "rare"],
        "day": [datetime.date(2024, 3, day) for day in (1, 2, 3, 4)],
        "amount": [900.5, 12.0, None, 4000.25],
        "account": ["007", "Total", "<r>x", "12345678901234567890"],
        "key": list("abcd"),
    }
)


@pytest.fixture
def path(tmp_path):
    marked = ["amount", "account", "amount", None]
    write_review_workbook(path := tmp_path / "review.xlsx", ITEMS, {"rows": 40}, marked=marked, hidden=["key"])
    return path


def edited(path, edit):
    book = openpyxl.load_workbook(path)
    edit(book.active)
    book.save(path)
    return path


def test_the_first_sheet_is_ready_to_work_in(path):
    book = openpyxl.load_workbook(path)
    sheet = book.worksheets[0]
    assert [cell.value for cell in sheet[1]] == ["rank", "verdict", "note", *ITEMS.columns]
    assert [cell.value for cell in sheet[2]][:6] == [1, None, None, "large", datetime.datetime(2024, 3, 1), 900.5]
    assert (sheet["D3"].data_type, sheet["F2"].number_format) == ("s", "General")
    assert {cell.coordinate for row in sheet["A2:H5"] for cell in row if cell.fill.fill_type} == {"F2", "G3", "F4"}
    (choices,) = sheet.data_validations.dataValidation
    assert (str(choices.sqref), choices.formula1) == ("B2:B5", '"confirmed,fine,unsure"')
    assert sheet.column_dimensions["H"].hidden and sheet.auto_filter.ref == "A1:H5"
    assert list(book["run"].values) == [("rows", 40)]


@needs_libreoffice
def test_verdicts_stay_with_their_rows_when_libreoffice_sorts_and_filters(path):
    saved = reviewed_in_calc(path, {"B2": "confirmed", "B3": "fine", "B4": "unsure", "C3": "asked"}, sort_by=4)
    assert openpyxl.load_workbook(saved).worksheets[0].row_dimensions[2].hidden
    table, verdicts = read_reviewed(saved)
    assert table.cells()[ITEMS.columns].equals(ITEMS.reverse())
    assert verdicts.tolist() == [-1, -1, 0, 1]


def test_an_unknown_verdict_names_its_cell_even_after_rows_and_columns_are_inserted(path):
    def edit(sheet):
        sheet["B2"], sheet["B4"] = " Fine ", "frad"
        sheet.insert_rows(1, 2)
        sheet.insert_cols(1)

    with pytest.raises(OddrowError, match="sheet 'review', cell C6: 'frad' is not a verdict"):
        read_reviewed(edited(path, edit))


def test_one_item_is_not_mistaken_for_the_longer_record_of_the_run(tmp_path):
    items = ITEMS.head(1).with_columns(verdict=pl.lit("confirmed"))
    write_review_workbook(path := tmp_path / "one.xlsx", items, dict.fromkeys("abcde", 1))
    assert read_reviewed(path).verdicts.tolist() == [1]


def test_any_table_may_hold_verdicts():
    assert read_reviewed({"x": [1, 2, 3], "known": [1.0, None, 0.0]}, "known").verdicts.tolist() == [1, -1, 0]
    assert read_reviewed({"x": [1, 2], "Verdict": [False, True]}).verdicts.tolist() == [0, 1]
    with pytest.raises(OddrowError, match="column 'verdict', row 2: '2' is not a verdict"):
        read_reviewed({"x": [1, 2], "verdict": [1, 2]})


def test_only_an_excel_name_is_taken(tmp_path):
    with pytest.raises(OddrowError, match=r"in \.xlsx"):
        write_review_workbook(tmp_path / "review.csv", ITEMS, {})
