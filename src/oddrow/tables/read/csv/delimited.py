"""CSV and its kin."""

import functools
import io
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.cells.numbers import assumed_mark
from oddrow.tables.cells.words import LABEL_HINTS, name_hint
from oddrow.tables.read.csv import blocks
from oddrow.tables.read.csv.dialect import find_dialect, first_rows
from oddrow.tables.read.csv.splitting import Bytes, Lines, Splitter, count, is_bare
from oddrow.tables.read.csv.text_table import TextTable
from oddrow.tables.read.csv.uneven import UnevenLines
from oddrow.tables.read.grid.header import LAYOUT_ROWS, find_start
from oddrow.tables.read.grid.sieve import LeftOut, Rereading, Sieve
from oddrow.tables.read.source import Part, Source, announce, for_polars, no_rows
from oddrow.tables.sizes import check_fits
from oddrow.tables.table import HEAD_ROWS, Origin, ReadOptions, Rows, Table

_HEAD_BYTES = (2**18, 2**21, 2**23)
_WIDE = 500  # Polars has a cost for each column of each block, so from here on blocks are twice as large
_CELL_BYTES = 16
# Digits that a float would lose, or that mark a code.
_NOT_A_QUANTITY = r"^[+-]?(?:0[0-9]|[0-9]{16})"


class DelimitedSource(Source):
    table_type = TextTable

    def __init__(self, file: blocks.TextFile, options: ReadOptions, paths: tuple[Path, ...]) -> None:
        self.file, self._stamp, name = file, _stamp(file.path), file.name
        given = (options.header_line or 1) - 1
        block, lines = self._first_lines(given + LAYOUT_ROWS)
        share, dialect = file.share_read, find_dialect(lines, given, options.separator)
        rows, ends = first_rows(lines, given, dialect, name)
        self._start = find_start(rows, name, options, given)
        skipped = "".join(lines[: ends[self._start.first_record]])
        self._first_line, self._first_byte = skipped.count("\n") + 1, len(skipped.encode())
        marked = bool(file.marked) or file.encoding not in (None, "utf-8")
        self.origin = Origin(name, self._start.headers, options, paths, dialect.separator, marked)
        self._splitter = Splitter(self.origin, dialect, [row for row in rows[self._start.first_record :] if row])
        head = next(self._split([block[self._first_byte :]]))
        self._sieve = Sieve(head, self.origin)
        if share < 1:
            self._sieve.judge_alone(head)
        else:
            list(self._sieve.sift([head], lambda: [head]))
        self._verdicts = head.verdicts if share == 1 else None
        self.origin.head = head.records().head(HEAD_ROWS)
        self._n_rows = int(max(1, int(head.is_record.sum())) / share)

    def _first_lines(self, n_lines: int) -> tuple[bytes, list[str]]:
        """Enough of the file to find its layout and judge its size: more of one that is wide or packed."""
        for size in _HEAD_BYTES[not self.file.is_verbatim :]:
            block = next(self.file.blocks(size), b"")
            if self.file.share_read == 1 or count(block, "\n") > n_lines:
                break
        with self.file.decoding():
            text = block.decode()
        if text.count("\0", 0, 1000) > len(text[:1000]) / 20:
            raise self.file.not_text()
        if re.match(r"(?i)\s*<(?:!doctype|\?xml|html|table)\b", text):  # as many a download named .xls is
            raise OddrowError(
                f"{self.file.name} is HTML or XML; open it in a spreadsheet, and save it as .xlsx or .csv"
            )
        return block, list(itertools.islice(io.StringIO(text, newline=""), n_lines + 20 * HEAD_ROWS))

    def row_estimate(self) -> int:
        return self._n_rows

    def frames(self) -> Iterator[pl.DataFrame]:
        return (part.frame for part in self.parts())

    def parts(self, numbers: Collection[str] = ()) -> Iterator[Part]:
        plain = set(numbers).intersection(self._plain_columns) if numbers else set()
        for block in self._sifted(self._split(self._bodies(), plain), lambda: self._split(self._bodies(), plain)):
            is_parsed = plain and pl.Float64 in block.frame.dtypes
            reread = functools.partial(self._as_text, block.source, 0, block.is_record) if is_parsed else None
            text = block.source if block.is_verbatim and not block.verdicts.any() else None
            yield Part(block.records(), text, reread, block.locator())

    def read(self, keep_text: bool = False) -> Table:
        """The whole table. A plain file goes to Polars in one call, which also parses its columns of plain numbers."""
        if not self.file.is_verbatim or not (self.origin.head is not None and self.origin.head.height):
            return super().read()
        check_fits(self.name, self.memory_estimate())
        whole = np.memmap(self.file.path, mode="r").data
        body = whole[self._first_byte + 3 * bool(self.file.marked) :]
        if len(self.origin.headers) > 50:  # else the padding is at most a few hundred times the file
            self._check_padding(body, 0)
        source, numbers = for_polars(self.file.path), () if keep_text else self._plain_columns
        if (block := self._splitter.quickly(source, body, self._first_line, numbers)) is None:
            return super().read()
        list(self._sifted([block], lambda: [block]))
        if not block.is_record.any():
            raise no_rows(self.name)
        reread = functools.partial(self._as_text, source, self._first_line - 1, block.is_record) if numbers else None
        return TextTable(block.records(), self.origin, reread=reread, locate=block.locator())

    def _sifted(self, lines: Iterable[Lines], again: Rereading) -> Iterator[Lines]:
        left_out, uneven = LeftOut(), UnevenLines(self.origin, self._sieve.columns)
        first = list(itertools.islice(lines := iter(lines), 1))
        if self._verdicts is not None and first and first[0].frame.height == len(self._verdicts):
            first[0].verdicts, judged = self._verdicts, iter(first)  # a small file was judged whole as it was opened
        else:
            judged = cast(Iterator[Lines], self._sieve.sift(itertools.chain(iter(first), lines), again))
        del first
        for block in judged:
            left_out.add(block)
            uneven.check(block)
            yield block
        announce(self.origin, self.file.notes + self._start.notes + uneven.notes() + left_out.notes())

    def _bodies(self) -> Iterator[bytes]:
        self._require_unchanged()
        skip, size = self._first_byte, blocks.BLOCK_BYTES * (1 + (len(self.origin.headers) >= _WIDE))
        continuation = () if self._splitter.continued is None else (self.origin.separator.encode(), b'""')
        for block in self.file.blocks(size, continuation):
            if len(block) > skip:
                yield block[skip:]
            skip = max(0, skip - len(block))

    def _split(self, bodies: Iterable[bytes], numbers: Collection[str] = ()) -> Iterator[Lines]:
        line, padding, quickly = self._first_line, 0, self._splitter.quickly
        for data in bodies:
            n_lines, padding = self._check_padding(data, padding)
            block = None
            if numbers and is_bare(data) and not (block := quickly(data, data, line, numbers)):
                numbers = ()  # later blocks are likely to fail too, and each would be split twice
            with self.file.decoding():
                block = block or quickly(data, data, line) or self._splitter.forgivingly(data.decode(), line)
            yield block
            line += n_lines

    def _check_padding(self, data: Bytes, earlier: int) -> tuple[int, int]:
        """A flood of empty lines, padded to full width, takes far more memory than the file does."""
        n_lines = count(data, "\n")
        if padding := earlier + max(0, n_lines * len(self.origin.headers) - len(data)):
            check_fits(self.name, padding * _CELL_BYTES)
        return n_lines, padding

    @functools.cached_property
    def _plain_columns(self) -> list[str]:
        """The columns whose first cells are plain quantities. Polars then checks every cell as it parses."""
        head = self.origin.head
        if head is None or not head.height or assumed_mark(Table(head, self.origin)) != ".":
            return []
        cells = pl.concat(head.get_columns())
        fits = cells.cast(pl.Float64, strict=False).is_not_null() & ~cells.str.contains(_NOT_A_QUANTITY)
        parsed, empty = (mask.to_numpy().reshape(head.width, -1) for mask in (fits.fill_null(False), cells.is_null()))
        plain = np.flatnonzero((parsed | empty).all(axis=1) & parsed.any(axis=1))
        return [name for name in map(head.columns.__getitem__, plain) if name_hint(name) not in LABEL_HINTS]

    def _as_text(self, source: Path | bytes, skip: int, is_record: np.ndarray, wanted: Rows | None) -> pl.DataFrame:
        """Read parsed cells again, as they were typed. For a few rows, only their lines are split."""
        self._require_unchanged()
        rows, width = np.flatnonzero(is_record), len(self.origin.headers)
        if len(rows := rows if wanted is None else rows[np.asarray(wanted, np.int64)]) < len(is_record) / 4:
            # If a line follows the last row's, some cell holds a line break and lines are not rows.
            numbers = np.append(np.unique(rows), len(is_record)) + skip
            scan = pl.scan_lines(source, row_index_name="number", glob=False)
            if len(lines := scan.filter(pl.col("number").is_in(numbers.tolist())).collect()["line"]) < len(numbers):
                # The empty first line keeps Polars from taking a cell for a byte-order mark or a packed file.
                frame = self._splitter.parse("\n".join(["", *lines, ""]).encode())
                return frame[1 + np.searchsorted(numbers, rows + skip), :width]
        frame = self._splitter.parse(source, skip_lines=skip)[:, :width]
        return frame if wanted is None and is_record.all() else frame[rows]

    def _require_unchanged(self) -> None:
        if _stamp(self.file.path) != self._stamp:
            raise OddrowError(f"{self.name} changed while it was being read; run again once it is complete")


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None
