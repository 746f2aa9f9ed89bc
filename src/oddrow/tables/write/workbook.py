"""Writes rows to an Excel sheet, in which text is never a formula and no number loses digits."""

import datetime
import decimal
import math
import tempfile
from collections.abc import Iterable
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


def write_workbook(path: Path, frames: Iterable[pl.DataFrame]) -> None:
    """One sheet, with its header frozen and filters on."""
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="oddrow-") as scratch:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        sheet, row, width = book.add_worksheet("rows"), 0, 0
        formats = {kind: book.add_format({"num_format": pattern}) for kind, pattern in _FORMATS.items()}
        plain, bold = book.add_format(), book.add_format({"bold": True})

        def write(column: int, cell: Any, style: Any = None) -> None:
            kind = type(cell)
            if kind is bool:
                sheet.write_boolean(row, column, cell)
            elif _is_exact_number(cell):
                sheet.write_number(row, column, cell)
            elif kind in formats and getattr(cell, "tzinfo", None) is None and getattr(cell, "year", 1900) >= 1900:
                sheet.write_datetime(row, column, cell, formats[kind])
            elif len(text := str(cell)) > MAX_CHARACTERS:
                raise OddrowError(
                    f"column {quoted(frame.columns[column])}, row {row} has more than the {MAX_CHARACTERS:,} "
                    "characters that a sheet's cell holds; write .csv or .parquet instead"
                )
            elif text.startswith("<r>"):  # XlsxWriter would take it for markup of its own
                sheet.write_rich_string(row, column, text[:1], plain, text[1:])
            else:
                sheet.write_string(row, column, text, style)

        try:
            for frame in frames:
                check_sheet_size(row + frame.height, width := frame.width)
                for column, name in enumerate(() if row else frame.columns):
                    longest = max(len(str(cell)) for cell in (name, *frame[name].head(100)))
                    sheet.set_column(column, column, min(60, longest + 3))
                    write(column, name, bold)
                for cells in frame.iter_rows():
                    row += 1
                    for column, cell in enumerate(cells):
                        if cell is not None and cell == cell:
                            write(column, cell)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, row, width - 1)
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        finally:
            sheet.row_data_fh.close()


def _is_exact_number(cell: Any) -> bool:
    """Excel keeps 15 digits, so longer integers and decimals go in as text."""
    if isinstance(cell, decimal.Decimal):
        return len(cell.normalize().as_tuple().digits) <= 15
    return math.isfinite(cell) if type(cell) is float else type(cell) is int and abs(cell) < 10**15
