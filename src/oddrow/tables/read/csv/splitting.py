"""Splits lines into fields.

Polars does it where it can. It refuses loose quotes and surplus fields, so the standard library's reader, which reads
them as a spreadsheet does, takes over any such block.
"""

import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddrow.tables.read.csv.dialect import Dialect, read_rows
from oddrow.tables.read.grid.sieve import Block
from oddrow.tables.sizes import MAX_CELL_BYTES, oversized
from oddrow.tables.table import Origin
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


def _count_unquoted(data: Bytes, character: str) -> int:
    """With a bit for each byte, a running exclusive-or of the quotes marks what lies between them."""
    codes, step, total, is_open = np.frombuffer(data, np.uint8), 2**18, 0, False
    for at in range(0, len(codes), step):
        masks = [codes[at : at + step] == ord(one) for one in ('"', character)]
        if not (is_open or masks[0].any()):
            total += int(np.count_nonzero(masks[1]))
            continue
        bits = (np.packbits(mask, bitorder="little") for mask in masks)
        inside, wanted = (np.append(one, np.zeros(-len(one) % 8, np.uint8)).view("<i8") for one in bits)
        for shift in 1, 2, 4, 8, 16, 32:
            inside ^= inside << shift
        ends_open = np.logical_xor.accumulate(np.append(is_open, inside < 0))
        outside = np.where(ends_open[:-1], inside, ~inside)
        total, is_open = total + int(np.bitwise_count((wanted & outside).view("<u8")).sum()), ends_open[-1]
    return total


def is_bare(block: bytes) -> bool:
    """Whether it has no quote, and no stray carriage return."""
    return b'"' not in block and (b"\r" not in block or block.count(b"\r\n") == count(block, "\r"))


class Splitter:
    def __init__(self, origin: Origin, dialect: Dialect, first_rows: list[list[str]]) -> None:
        self.name, self.columns, self.dialect, self.separator = origin.name, origin.columns, dialect, dialect.separator
        width, lengths = len(self.columns), Counter(map(len, first_rows)).most_common(1)
        self.n_fields = max([width, *dict(lengths)])  # more than the columns, where lines end in separators
        places = Counter(_continued_column(row, width) for row in first_rows if not origin.options.keep_all_rows)
        habits = (place for place, count in places.most_common() if place and count >= min(2, len(first_rows) / 2))
        self.continued = next(habits, None)  # the place of a column whose text goes on in a short line below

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
        if self.dialect.is_loose or self.continued is not None or not len(data):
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
        # No line has too many fields, so the right total shows that none has too few.
        if _count_unquoted(data, self.separator) == frame.height * (frame.width - 1):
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
        for row, _ in read_rows(lines, self.dialect, self.name, first_line):
            if place is not None and rows and rows[-1][0] and _continued_column(row, width) == place:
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


def _continued_column(row: list[str], width: int) -> int | None:
    """The place of a short line's only cell, if that has words and is not the first."""
    filled = [place for place, cell in enumerate(row) if cell.strip()] if len(row) < width else []
    return filled[0] if len(filled) == 1 and filled[0] and any(map(str.isalpha, row[filled[0]])) else None


def _has_long_line(block: Bytes) -> bool:
    """Whether some line may be long enough for a cell that is over the limit."""
    half = MAX_CELL_BYTES // 2
    return any(bytes(block).find(b"\n", start, start + half) < 0 for start in range(0, len(block) - half, half))
