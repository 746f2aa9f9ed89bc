"""A verdict finds its row again, and no other, however the file has changed."""

import numpy as np
import polars as pl
import pytest

from oddrow.detector.options import FitOptions
from oddrow.pipeline.training import fit_and_scan
from oddrow.review.row_content import RowContent
from oddrow.tables.read.opening import read_table
from tests.report.scans import payments

FRAME = payments(600).drop("fraud")
FRAME = FRAME.with_columns(FRAME["amount"].scatter([4], [None]), FRAME["shop"].scatter([6], [None]))
ROWS = list(range(0, 600, 2))  # enough for the hashing of whole columns


def content(source, **options):
    return RowContent(fit_and_scan(read_table(source), FitOptions(method="forest", **options)))


def exported(frame, path):
    """As a spreadsheet in another country would save it."""
    frame = frame.with_columns(pl.col("shop").str.to_uppercase()).rename(str.title)
    frame.write_csv(path, separator=";", decimal_comma=True, float_precision=2, datetime_format="%d.%m.%Y %H:%M:%S")
    return path


CHANGES = {
    "sorted": lambda frame, _: frame.sort("amount"),
    "extended": lambda frame, _: pl.concat([frame.with_columns(payment_id="Q" + pl.col("payment_id")), frame]),
    "another column": lambda frame, _: frame.with_columns(checked=pl.int_range(600) % 7).reverse(),
    "columns moved": lambda frame, _: frame.select(reversed(frame.columns)),
    "saved another way": lambda frame, folder: exported(frame.reverse(), folder / "rows.csv"),
}


@pytest.fixture(scope="module")
def described():
    return content(FRAME).describe(ROWS)


@pytest.mark.parametrize("change", CHANGES)
def test_rows_are_found_in_a_changed_file(change, described, tmp_path):
    source = CHANGES[change](FRAME, tmp_path)
    table, changed = read_table(source), content(source)
    ids = table.column(table.find("payment_id"))
    expected = [[ids.index_of(FRAME["payment_id"][row])] for row in ROWS]
    assert changed.locate(described) == expected
    assert changed.locate(described[:1]) == expected[:1]


def test_rows_are_found_when_a_column_has_another_role(described):
    assert content(FRAME, ignore=("amount", "time")).locate(described) == [[row] for row in ROWS]


def test_an_edited_row_or_another_table_is_not_taken_for_it(described):
    edited = FRAME.with_columns(FRAME["amount"].scatter([0], [FRAME["amount"][0] + 0.01]))
    assert content(edited).locate(described[:2]) == [[], [2]]
    assert content(FRAME.select("shop", size=np.arange(600.0) % 17)).locate(described[:1]) == [[]]


def test_a_counter_only_chooses_among_equal_rows():
    rows = pl.concat([FRAME.drop("payment_id"), FRAME.drop("payment_id")[5]])
    numbered = content(rows.with_row_index("index"))
    described = numbered.describe([5, 9])
    assert numbered.locate(described) == [[5], [9]]
    assert content(rows.reverse().with_row_index("index")).locate(described) == [[0, 595], [591]]


def test_a_description_holds_no_cell(described):
    assert not any(str(cell) in described[0] for cell in FRAME.row(0))


def test_a_description_that_is_already_on_disk_still_finds_its_row():
    """The hashes are part of the store's format."""
    stored = (
        '{"cells":{"payment id":[65379657123184],"time":[44194432945284,297871937233779],'
        '"shop":[194686200613861],"amount":[149551509766815,2543134429498307]},"counters":[]}'
    )
    assert content(FRAME).locate([stored]) == [[0]]
