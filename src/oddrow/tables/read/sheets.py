"""Workbooks, which are always read whole."""

import datetime
import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.read.frames import from_objects
from oddrow.tables.read.grid.header import LAYOUT_ROWS, find_start
from oddrow.tables.read.grid.sieve import Block, LeftOut, Sieve
from oddrow.tables.read.source import LoadedSource, Part, Source, announce, reading
from oddrow.tables.sizes import MAX_UNPACKED_WORKBOOK_BYTES, check_fits
from oddrow.tables.table import Origin, ReadOptions
from oddrow.text.escaping import quoted
from oddrow.text.plurals import counted

_CELL_BYTES = 64  # the reader holds every cell of the used range, empty or not, and so does Python
_NO_RESULT = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def open_workbook(path: Path, name: str, options: ReadOptions, paths: tuple[Path, ...]) -> Source:
    """The named sheet, or else the first visible one that holds a table."""
    import python_calamine as calamine

    with reading(name, "a workbook", calamine.CalamineError, zipfile.BadZipFile, zlib.error):
        check_workbook_size(path, name)
        book = calamine.load_workbook(io.BytesIO(content := path.read_bytes()))
        tells_merges = b"opendocument.spreadsheet" not in content[:100]
        sheet = _choose_sheet(book, name, options.sheet, tells_merges)
        rows = sheet.to_python(preserve_errors=True, empty_as_none=True)
    top, left = sheet.start or (0, 0)
    rows = [[None] * sheet.width] * top + rows
    given = (options.header_line or 1) - 1
    start = find_start([list(map(_text, row)) for row in rows[: top + given + 2 * LAYOUT_ROWS]], name, options, given)
    origin, body = Origin(name, start.headers, options, paths), rows[start.first_record :]
    columns = [list(cells) for cells in zip(*body, strict=True)] or [[] for _ in start.headers]

    def as_frame(kept: np.ndarray | None = None) -> pl.DataFrame:
        chosen = columns if kept is None else [[cells[row] for row in kept] for cells in columns]
        return pl.DataFrame(dict(zip(origin.columns, map(_series, chosen), strict=True)))

    block = Block(as_frame(), start.first_record + 1, np.full(len(body), len(columns)))
    left_out = LeftOut()
    left_out.add(next(Sieve(block, origin).sift([block], lambda: [block])))
    # Only now, since a merged footer or total must not look like a full record.
    n_merged = 0
    for (first, place), (last, _) in sheet.merged_cell_ranges if tells_merges else ():
        if (first := first - start.first_record) >= 0 and 0 <= place - left < len(columns) and first < len(body):
            cells, end = columns[place - left], min(len(body), last - start.first_record + 1)
            if not isinstance(cells[first], int | float):  # a figure that is merged over rows is still counted once
                cells[first:end] = [cells[first]] * (end - first)
            n_merged += end > first + 1
    notes = [f"read the sheet {quoted(sheet.name)}; choose another with --sheet"]
    notes = notes * (len(book.sheet_names) > 1 and options.sheet is None) + start.notes
    merged = f"{counted(n_merged, 'cell')} merged over rows: each row has such a text or date, the first such a figure"
    if any(cells.has_nulls() for cells in block.frame):
        notes += _unsaved_results(content, book.sheet_names.index(sheet.name))
    announce(origin, notes + [merged] * bool(n_merged) + left_out.notes())
    frame = as_frame(np.flatnonzero(block.is_record)) if n_merged or block.verdicts.any() else block.frame
    return LoadedSource(Part(frame, locate=block.locator()), origin)


def _unsaved_results(content: bytes, place: int) -> list[str]:
    """A note on formulas that a program wrote and no spreadsheet has worked out, which the reader gives as empty."""
    if not content.startswith(b"PK"):
        return []
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        member = f"xl/worksheets/sheet{place + 1}.xml"  # such programs number their sheets in order
        xml = archive.read(member) if member in archive.namelist() else b""
    if b"</f>" not in xml or not (cells := _NO_RESULT.findall(xml)):
        return []
    formulas = counted(len(cells), "formula has no saved result and is", "formulas have no saved result and are")
    return [f"{formulas} read as empty (from cell {cells[0].decode()}); open the file in a spreadsheet and save it"]


def check_workbook_size(path: Path, name: str) -> None:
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
                where = f"{name}, used up to cell {(corner[1] + corner[2]).decode()},"
                check_fits(where, width * int(corner[2]) * _CELL_BYTES)


def _choose_sheet(book: Any, name: str, wanted: str | None, tells_merges: bool) -> Any:
    sheets = [one for one in book.sheets_metadata if wanted is None or one.name.casefold() == str(wanted).casefold()]
    if not sheets:
        raise OddrowError(f"{name} has no sheet {quoted(wanted)}; it has {', '.join(map(quoted, book.sheet_names))}")
    found = []
    for one in sheets:
        sheet = book.get_sheet_by_name(one.name, load_merged_cells=tells_merges)
        n_full = sum(len(row) - row.count("") > 1 for row in sheet.to_python(nrows=LAYOUT_ROWS))
        found.append(((one.visible == type(one.visible).Visible, n_full > 2, sheet.height > 0), sheet))
        if all(found[-1][0]):
            break
    return max(found, key=lambda candidate: candidate[0])[1]


def _text(cell: Any) -> str:
    if isinstance(cell, datetime.timedelta):  # as a column of durations alone is modelled
        cell = cell.total_seconds()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        cell = int(cell)
    return "" if cell is None else str(getattr(cell, "value", cell))


def _series(cells: list[Any]) -> pl.Series:
    """A column has a type if its cells agree on one, and is otherwise text, which is parsed cell by cell."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and kinds <= {int, float}:
        numbers = pl.Series(cells, dtype=pl.Float64)
        return numbers.cast(pl.Int64) if ((numbers == numbers.floor()) & (numbers.abs() < 2**53)).all() else numbers
    if kinds == {datetime.date, datetime.datetime}:  # midnight comes as a date
        return pl.Series([datetime.datetime.fromisoformat(str(cell)) if cell else None for cell in cells])
    if len(kinds) == 1 and kinds < {bool, datetime.date, datetime.datetime, datetime.time, datetime.timedelta}:
        return from_objects(cells)
    return pl.Series([_text(cell) or None for cell in cells], dtype=pl.String)
