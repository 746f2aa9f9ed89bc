"""Splits lines into fields.

Polars does it where it can. It refuses loose quotes and surplus fields, so the standard library's reader, which reads
them as a spreadsheet does, takes over any such block.
"""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.limits import MAX_CELL_BYTES, oversized
from oddrow.tables.read.grid.sieve import Block
from oddrow.text.escaping import quoted

Bytes = bytes | memoryview


@dataclass
class Lines(Block):
    """A block, and the text that it was split from."""

    source: bytes = b""
    is_verbatim: bool = False  # whether each line is one row, spelled as it would be written again
    overflows: Sequence[int] = ()  # the rows whose last cell took in surplus fields
    n_continued: int = 0  # lines that were joined to the row above


def count(data: Bytes, character: str) -> int:
    codes, step = np.frombuffer(data, np.uint8), 2**18  # a step stays in the processor's cache
    return sum(int(np.count_nonzero(codes[at : at + step] == ord(character))) for at in range(0, len(codes), step))


def is_bare(block: bytes) -> bool:
    """Whether it has no quote, and no stray carriage return."""
    return b'"' not in block and (b"\r" not in block or block.count(b"\r\n") == count(block, "\r"))


def read_rows(
    lines: list[str], separator: str, spaced: bool, name: str, first_line: int = 1
) -> Iterator[tuple[list[str], int]]:
    """Each row, and the number of lines read by its end."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
    # The empty line makes a quote that the last line leaves open show as a cell of several lines.
    reader, start = csv.reader(itertools.chain(lines, ["\n"]), delimiter=separator, skipinitialspace=spaced), 0
    try:
        for row in reader:
            if start == len(lines):
                return
            if reader.line_num > start + 1:  # a loose quote must not swallow the rows below it
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            yield row, (start := reader.line_num)
    except csv.Error as error:
        where = f"{name}, line {first_line + start}"
        if "limit" in str(error):
            raise oversized(f"{where}: a cell") from None
        raise OddrowError(f"{where}: a quoted cell does not end where it should; double a quote inside one") from None


@dataclass
class Splitter:
    name: str
    separator: str
    spaced: bool
    columns: list[str]
    n_fields: int  # more than the columns, where lines end in separators
    continued: int | None = None  # the place of a column whose text goes on in a short line below

    def parse(self, source: Path | bytes, numbers: Iterable[str] = (), skip_lines: int = 0) -> pl.DataFrame:
        types = dict.fromkeys(self.columns, pl.String) | dict.fromkeys(numbers, pl.Float64)
        types |= {f"\0{place}": pl.String for place in range(len(types), self.n_fields)}
        return pl.read_csv(
            source,
            has_header=False,
            separator=self.separator,
            schema=types,
            skip_lines=skip_lines,
            null_values=[""] if len(types) > 1 else None,
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )

    def quickly(self, source: Path | bytes, data: Bytes, first_line: int, numbers: Iterable[str] = ()) -> Lines | None:
        """None unless Polars can. ``data`` is the ``source``, less the lines of a file that come before the first."""
        if self.spaced or self.continued is not None or not len(data):
            return None
        try:
            frame = self.parse(source, numbers, 0 if source is data else first_line - 1)
        except (pl.exceptions.PolarsError, OSError):
            return None
        n_fields, width = self._field_counts(data, frame), len(self.columns)
        if len(n_fields) != frame.height or any(frame.to_series(at).count() for at in range(width, frame.width)):
            return None
        bare = isinstance(data, bytes) and is_bare(data)
        if not bare or _has_long_line(data):
            self._check_cell_sizes(frame)
        frame, text = frame[:, :width] if frame.width > width else frame, data if isinstance(data, bytes) else b""
        return Lines(frame, first_line, n_fields, not bare, text, bare and bool((n_fields == width).all()))

    def _field_counts(self, data: Bytes, frame: pl.DataFrame) -> np.ndarray:
        """Polars pads a short line without a word, but only a row that ends in an empty cell can have been one."""
        full = np.broadcast_to(np.int32(frame.width), frame.height)
        if frame.width == 1 or not frame.to_series(-1).has_nulls():
            return full
        # No line has too many fields, so without quotes the right total shows that none has too few.
        if count(data, self.separator) == frame.height * (frame.width - 1) and not count(data, '"'):
            return full
        others, step = bytes(set(range(256)) - {*self.separator.encode(), *b'"\n'}), 2**22
        marks = b"".join(bytes(data[at : at + step]).translate(None, others) for at in range(0, len(data), step))
        marks = re.sub(rb'"[^"]*"', b"", marks.replace(b'""', b"")) + b"\n" * (data[-1] != ord("\n"))
        return np.diff(np.flatnonzero(np.frombuffer(marks, np.uint8) == ord("\n")), prepend=-1)

    def _check_cell_sizes(self, frame: pl.DataFrame) -> None:
        for longest in frame.select(pl.col(pl.String).str.len_bytes().max()):
            if (longest.item() or 0) > MAX_CELL_BYTES:
                raise oversized(f"a cell in column {quoted(longest.name)} of {self.name}")

    def forgivingly(self, text: str, first_line: int) -> Lines:
        width, place, n_continued = len(self.columns), self.continued, 0
        rows, n_fields, overflows = list[list[Any]](), list[int](), list[int]()
        lines = list(io.StringIO(text, newline=""))
        for row, _ in read_rows(lines, self.separator, self.spaced, self.name, first_line):
            if place is not None and rows and n_fields[-1] > 1 and continued_column(row, width) == place:
                rows[-1][place] = f"{rows[-1][place] or ''}\n{row[place]}"
                n_continued += 1
                continue
            n_fields.append(len(row))
            while len(row) > width and not row[-1].strip():
                row.pop()
            if len(row) > width:
                row[width - 1 :] = [self.separator.join(row[width - 1 :])]
                overflows.append(len(rows))
            rows.append([cell or None for cell in row] + [None] * (width - len(row)) if width > 1 else row or [None])
        frame = pl.DataFrame(rows, schema=dict.fromkeys(self.columns, pl.String), orient="row")
        return Lines(
            frame, first_line, np.array(n_fields, np.int64), True, overflows=overflows, n_continued=n_continued
        )


def continued_column(row: list[str], width: int) -> int | None:
    """The place of a short line's only cell, if that has words and is not the first."""
    filled = [place for place, cell in enumerate(row) if cell.strip()] if len(row) < width else []
    return filled[0] if len(filled) == 1 and filled[0] and any(map(str.isalpha, row[filled[0]])) else None


def _has_long_line(block: Bytes) -> bool:
    """Whether some line may be long enough for a cell that is over the limit."""
    half = MAX_CELL_BYTES // 2
    return any(bytes(block).find(b"\n", start, start + half) < 0 for start in range(0, len(block) - half, half))
