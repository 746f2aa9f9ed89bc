"""Writes rows to an Excel sheet, in which text is never a formula and no number loses digits."""

import contextlib
import datetime
import decimal
import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from oddrow.errors import OddrowError
from oddrow.text.escaping import quoted

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_575, 16_384, 32_767
_FORMATS = {datetime.datetime: "yyyy-mm-dd hh:mm:ss", datetime.date: "yyyy-mm-dd", datetime.time: "hh:mm:ss"}


def check_sheet_size(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS or n_columns > MAX_COLUMNS:
        raise OddrowError(
            f"a sheet holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns; write .csv or .parquet instead"
        )


class CellStyle:
    """XlsxWriter's format properties, with a variant for each kind of date and time."""

    def __init__(self, book: Any, **properties: Any) -> None:
        self.format = book.add_format(properties)
        self.clocks = {kind: book.add_format(properties | {"num_format": code}) for kind, code in _FORMATS.items()}

    def write(self, sheet: Any, row: int, column: int, cell: Any, header: str) -> None:
        """Write a filled cell as what it is. ``header`` names its column in an error."""
        kind = type(cell)
        if kind is bool:
            sheet.write_boolean(row, column, cell, self.format)
        elif _is_exact_number(cell):
            sheet.write_number(row, column, cell, self.format)
        elif kind in _FORMATS and getattr(cell, "tzinfo", None) is None and getattr(cell, "year", 1900) >= 1900:
            sheet.write_datetime(row, column, cell, self.clocks[kind])
        elif len(text := str(cell)) > MAX_CHARACTERS:
            raise OddrowError(
                f"column {quoted(header)}, row {row} has more than the {MAX_CHARACTERS:,} "
                "characters that a sheet's cell holds; write .csv or .parquet instead"
            )
        elif text.startswith("<r>"):  # XlsxWriter would take it for markup of its own
            sheet.write_rich_string(row, column, text[:1], self.format, text[1:], self.format)
        else:
            sheet.write_string(row, column, text, self.format)


@contextlib.contextmanager
def new_workbook(path: Path) -> Iterator[Any]:
    """An XlsxWriter workbook whose sheets are written row by row, and which is saved when the block ends."""
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="oddrow-") as scratch:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        try:
            yield book
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        finally:
            for sheet in book.worksheets():
                sheet.row_data_fh.close()


def column_width(cells: pl.Series, widest: int = 60) -> int:
    """Room for the header with its filter button, and for the first cells."""
    return min(widest, 3 + max(len(str(cell)) for cell in (cells.name, *cells.head(100))))


def write_workbook(path: Path, frames: Iterable[pl.DataFrame]) -> None:
    """One sheet, with its header frozen and filters on."""
    with new_workbook(path) as book:
        sheet, row, names = book.add_worksheet("rows"), 0, list[str]()
        plain, bold = CellStyle(book), CellStyle(book, bold=True)
        for frame in frames:
            check_sheet_size(row + frame.height, len(names := frame.columns))
            for column, name in enumerate(() if row else names):
                sheet.set_column(column, column, column_width(frame[name]))
                bold.write(sheet, 0, column, name, name)
            for cells in frame.iter_rows():
                row += 1
                for column, cell in enumerate(cells):
                    if cell is not None and cell == cell:
                        plain.write(sheet, row, column, cell, names[column])
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, row, len(names) - 1)


def _is_exact_number(cell: Any) -> bool:
    """Excel keeps 15 digits, so longer integers and decimals go in as text."""
    if isinstance(cell, decimal.Decimal):
        return len(cell.normalize().as_tuple().digits) <= 15
    return math.isfinite(cell) if type(cell) is float else type(cell) is int and abs(cell) < 10**15
