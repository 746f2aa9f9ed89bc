"""Reads an analyst's verdicts back from a review workbook, or from any table with a column of them."""

import io
import os
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.cells.words import BLANKS, TRUTH, category_key, name_key
from oddrow.tables.read.opening import read_table
from oddrow.tables.read.sheets import check_workbook_size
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
_WORKBOOKS = (".xlsx", ".xlsm", ".ods")
_TITLE_ROWS = 50  # as many as someone might type above the header


class Reviewed(NamedTuple):
    table: Table
    verdicts: np.ndarray  # int8: CONFIRMED, FINE, or UNDECIDED for an empty cell and for "unsure"


class _Header(NamedTuple):
    """The cell that names the column of verdicts, counted from 0."""

    sheet: str
    row: int
    column: int


def read_reviewed(source: Any, column: str = VERDICT, options: ReadOptions | None = None) -> Reviewed:
    """Every row of a table with its verdict. In a workbook, that is the first sheet with a header ``column``."""
    options = options or ReadOptions()
    if header := _find_header(source, column, options.sheet):
        options = replace(options, sheet=header.sheet, header_line=header.row + 1, no_header=False, keep_all_rows=True)
    table = read_table(source, options)
    cells = table.column(table.find(column))
    verdicts, unknown = parse_verdicts(cells)
    if unknown is None:
        return Reviewed(table, verdicts)
    place = table.where(cells.name, unknown)
    if header and (lines := table.source_lines()) is not None:
        from xlsxwriter.utility import xl_col_to_name

        place = f"{table.name}, sheet {quoted(header.sheet)}, cell {xl_col_to_name(header.column)}{lines[unknown]}"
    raise unknown_verdict(place, cells[unknown])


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
    if not (isinstance(source, str | os.PathLike) and (path := Path(source).expanduser()).suffix.lower() in _WORKBOOKS):
        return None
    if not (path.is_file() and zipfile.is_zipfile(path)):  # the table reader says what is wrong with it
        return None
    import python_calamine as calamine

    with reading(name := printable(str(source)), "a workbook", calamine.CalamineError, zipfile.BadZipFile, zlib.error):
        check_workbook_size(path, name)
        book = calamine.load_workbook(io.BytesIO(path.read_bytes()))
        for sheet in (one for one in book.sheet_names if wanted is None or one.casefold() == wanted.casefold()):
            top = book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(False, nrows=_TITLE_ROWS)
            for row, cells in enumerate(top):
                if name_key(column) in (keys := list(map(name_key, cells))):
                    return _Header(sheet, row, keys.index(name_key(column)))
    return None
