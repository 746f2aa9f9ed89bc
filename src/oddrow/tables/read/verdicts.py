"""Reads an analyst's verdicts back from a review workbook, or from any table with a column of them."""

import os
import zipfile
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.cells.words import BLANKS, TRUTH, category_key, name_key
from oddrow.tables.read.opening import read_table
from oddrow.tables.read.source import reading
from oddrow.tables.table import ReadOptions, Table
from oddrow.text.escaping import printable, quoted

VERDICT, NOTE = "verdict", "note"
CONFIRMED, FINE, UNDECIDED = 1, 0, -1
CHOICES = ("confirmed", "fine", "unsure")
_MEANINGS = (
    {word: int(truth) for word, truth in TRUTH.items() if len(word) > 1}  # "f" might be false, fine or fraud
    | dict.fromkeys(("confirmed", "fraud", "anomaly", "y", "1"), CONFIRMED)
    | dict.fromkeys(("fine", "cleared", "normal", "n", "0"), FINE)
    | dict.fromkeys(("unsure", *BLANKS), UNDECIDED)
)
_TITLE_ROWS = 50  # as many as someone might type above the header


class Reviewed(NamedTuple):
    table: Table
    verdicts: np.ndarray  # int8: CONFIRMED, FINE, or UNDECIDED for an empty cell and for "unsure"


class _Header(NamedTuple):
    """The cell that names the column of verdicts, counted from 0, and every cell below it."""

    sheet: str
    row: int
    column: int
    below: pl.Series


def read_reviewed(source: Any, column: str = VERDICT, options: ReadOptions | None = None) -> Reviewed:
    """Every row of a table with its verdict. In a workbook, that is the first sheet with a header ``column``."""
    options = options or ReadOptions()
    if header := _find_header(source, column, options.sheet):
        # A sheet's dates and numbers have types, so how the scanned file spelled them no longer matters.
        options = replace(options, sheet=header.sheet, header_line=header.row + 1, no_header=False, keep_all_rows=True)
    table = read_table(source, options)
    cells = table.column(table.find(column))
    verdicts, unknown = parse_verdicts(cells)
    if unknown is None:
        return Reviewed(table, verdicts)
    place = _cell_name(table.name, header, cells[unknown]) if header else None
    raise unknown_verdict(place or table.where(cells.name, unknown), cells[unknown])


def parse_verdicts(cells: pl.Series) -> tuple[np.ndarray, int | None]:
    """What each cell means, and the position of the first one that is no verdict, if there is one."""
    spellings = cells.drop_nulls().unique(maintain_order=True)
    meanings = [_MEANINGS.get(category_key(cell)) for cell in spellings]
    if None in meanings:
        return np.zeros(0, np.int8), cells.index_of(spellings[meanings.index(None)])
    return cells.replace_strict(spellings, meanings, default=UNDECIDED, return_dtype=pl.Int8).to_numpy(), None


def unknown_verdict(place: str, cell: object) -> OddrowError:
    return OddrowError(f"{place}: {quoted(cell)} is not a verdict; use confirmed or 1, fine or 0, unsure, or nothing")


def _find_header(source: Any, column: str, wanted: str | None) -> _Header | None:
    if not (isinstance(source, str | os.PathLike) and str(source).lower().endswith((".xlsx", ".xlsm", ".xls", ".ods"))):
        return None
    import fastexcel

    read_table(source, ReadOptions(sheet=wanted, no_header=True))  # its limits and its errors hold here too
    with reading(printable(os.fspath(source)), "a workbook", fastexcel.FastExcelError, zipfile.BadZipFile):
        book = fastexcel.read_excel(os.path.expanduser(source))  # noqa: PTH111
        for name in book.sheet_names:
            if wanted is None or name.casefold() == wanted.casefold():
                sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
                frame = sheet.to_polars()
                for row, cells in enumerate(frame.head(_TITLE_ROWS).iter_rows()):
                    for info, cell in zip(sheet.selected_columns, cells, strict=True):
                        if cell and name_key(cell) == name_key(column):
                            return _Header(name, row, info.absolute_index, frame[info.name][row + 1 :])
    return None


def _cell_name(file: str, header: _Header, cell: object) -> str | None:
    """Such as "review.xlsx, sheet 'review', cell B7"."""
    from xlsxwriter.utility import xl_rowcol_to_cell

    for row, typed in enumerate(header.below, header.row + 1):
        if typed is not None and category_key(typed) == category_key(cell):
            return f"{file}, sheet {quoted(header.sheet)}, cell {xl_rowcol_to_cell(row, header.column)}"
    return None
