"""Workbooks and JSON, which are always read whole."""

import json
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.limits import MAX_UNPACKED_WORKBOOK_BYTES, check_fits
from oddrow.tables.read.csv.blocks import BLOCK_BYTES, TextFile
from oddrow.tables.read.header import LAYOUT_ROWS, find_layout
from oddrow.tables.read.source import Source, reading
from oddrow.tables.read.strays import announce, data_rows
from oddrow.tables.table import HEAD_ROWS, Origin, ReadOptions
from oddrow.text.escaping import quoted

_SHEET_CELL_BYTES = 32  # the reader holds every cell of the used range, empty or not
_JSON_GROWTH = 4  # the text, the parsed records and the table

# Without a handler, Python prints the workbook reader's remark on every empty column.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


class LoadedSource(Source):
    def __init__(self, frame: pl.DataFrame, origin: Origin) -> None:
        self.frame, self.origin = frame, origin
        origin.head = frame.head(HEAD_ROWS)

    def frames(self) -> Iterator[pl.DataFrame]:
        yield self.frame

    def row_estimate(self) -> int:
        return self.frame.height


def open_workbook(path: Path, name: str, options: ReadOptions, paths: tuple[Path, ...]) -> Source:
    """The named sheet, or else the first visible one that holds a table."""
    import fastexcel

    with reading(name, "a workbook", fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error):
        _check_workbook_size(path, name)
        book = fastexcel.read_excel(path.read_bytes())
        sheet, rows = _choose_sheet(book, name, options.sheet)
        layout = find_layout(rows, name)
        origin = Origin(name, layout.headers, options, paths)

        def load(**settings: Any) -> pl.DataFrame:
            start: Any = {"header_row": None, "skip_rows": layout.first_data_row, "schema_sample_rows": None}
            return book.load_sheet(sheet, **start, **settings).to_polars()

        columns = load().get_columns()
        if any(cells.dtype == pl.String and cells.cast(pl.Float64, strict=False).count() for cells in columns):
            columns = list(map(_with_all_digits, columns, load(dtypes="float")))
    frame = pl.DataFrame(dict(zip(origin.columns, map(_narrowed, columns), strict=True)))
    keep, skipped = data_rows(frame, origin.headers, is_last=True)
    others = len(book.sheet_names) > 1 and options.sheet is None
    announce(origin, [f"read the sheet {quoted(sheet)}; choose another with --sheet"] * others + layout.notes, skipped)
    return LoadedSource(frame.filter(keep), origin)


def _check_workbook_size(path: Path, name: str) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_WORKBOOK_BYTES:
            limit = MAX_UNPACKED_WORKBOOK_BYTES >> 30
            raise OddrowError(f"{name} unpacks to {size / 2**30:.1f} GB and the limit is {limit} GB; save it as CSV")
        check_fits(name, size)
        for member in archive.namelist():
            with archive.open(member) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})([0-9]{1,7})"', part.read(2000))
            if corner:
                width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(corner[1])))
                check_fits(
                    f"{name}, used up to cell {(corner[1] + corner[2]).decode()},",
                    width * int(corner[2]) * _SHEET_CELL_BYTES,
                )


def _choose_sheet(book: Any, name: str, wanted: str | None) -> tuple[str, list[list[str]]]:
    """A sheet's name and its first rows as text."""
    names = [sheet for sheet in book.sheet_names if wanted is None or sheet.casefold() == str(wanted).casefold()]
    if not names:
        raise OddrowError(f"{name} has no sheet {quoted(wanted)}; it has {', '.join(map(quoted, book.sheet_names))}")
    found = []
    for sheet in names:
        head = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=LAYOUT_ROWS, dtypes="string")
        rows = [[cell or "" for cell in row] for row in head.to_polars().iter_rows()]
        n_full = sum(sum(map(bool, row)) > 1 for row in rows)
        found.append(((head.visible == "visible", n_full > 2, any(map(any, rows))), sheet, rows))
        if all(found[-1][0]):
            break
    return max(found, key=lambda candidate: candidate[0])[1:]


def _with_all_digits(cells: pl.Series, numbers: pl.Series) -> pl.Series:
    """Numbers that share a column with text arrive as text cut to nine decimals; put the rest back."""
    if cells.dtype != pl.String:
        return cells
    rounded = (cells.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, cells)


def _narrowed(cells: pl.Series) -> pl.Series:
    """A sheet knows only floats and moments; give whole numbers, dates and times of day their own types."""
    if cells.dtype == pl.Float64 and ((cells == cells.floor()) & (cells.abs() < 2**53)).all():
        return cells.cast(pl.Int64)
    if cells.dtype == pl.Datetime and cells.count():
        if (cells.dt.year() < 1900).all():
            return cells.dt.time()
        if (cells.dt.truncate("1d") == cells).all():
            return cells.dt.date()
    return cells


def open_json(path: Path, name: str, options: ReadOptions, paths: tuple[Path, ...]) -> Source:
    """JSON Lines, or one array of objects. Nested objects become columns named outer.inner."""
    file, parts = TextFile(path, name, options.encoding), list[bytes]()
    with file.opened() as (_, read):
        while part := read(BLOCK_BYTES):
            parts.append(part)
            check_fits(name, _JSON_GROWTH * sum(map(len, parts)))
    data = file.as_utf8(b"".join(parts))
    if not data.strip(b"[]{} \t\r\n"):
        raise OddrowError(f"{name} is empty; export it again with its rows")
    is_array = data.lstrip().startswith(b"[")
    with reading(name, "JSON"):
        try:
            frame = (pl.read_json if is_array else pl.read_ndjson)(data, infer_schema_length=None)
        except pl.exceptions.PolarsError:
            frame = pl.read_json(
                _strict_json(name, [data] if is_array else data.splitlines()), infer_schema_length=None
            )
        while nested := [column for column, dtype in frame.schema.items() if dtype == pl.Struct]:
            frame = frame.unnest(nested, separator=".")
    origin = Origin(name, frame.columns, options, paths)
    return LoadedSource(frame.rename(dict(zip(frame.columns, origin.columns, strict=True))), origin)


def _strict_json(name: str, pieces: list[bytes]) -> bytes:
    """Polars refuses the NaN that Python writes, and does not say on which line JSON goes wrong."""
    records = []
    for line, piece in enumerate(pieces, 1):
        try:
            parsed = json.loads(piece.strip() or "[]", parse_constant=lambda word: None if word == "NaN" else word)
            records += [{**record} for record in (parsed if isinstance(parsed, list) else [parsed])]
        except (ValueError, TypeError, RecursionError) as error:
            place = line + getattr(error, "lineno", 1) - 1
            raise OddrowError(
                f"{name}, line {place}: not a JSON object; write one a line, or one array of them"
            ) from None
    return json.dumps(records).encode()
