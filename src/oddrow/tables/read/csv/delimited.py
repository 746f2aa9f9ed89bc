"""CSV and its kin.

Polars splits the fields. It pads short lines silently and refuses a quote inside a bare field, so the standard
library's reader takes over any block that is irregular, and either reads it or names the line at fault.
"""

import codecs
import csv
import functools
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.cells.numbers import assumed_mark
from oddrow.tables.cells.words import LABEL_HINTS, name_hint
from oddrow.tables.limits import MAX_CELL_BYTES, check_fits, oversized
from oddrow.tables.read.csv.blocks import TextFile
from oddrow.tables.read.csv.dialect import bad_quotes, find_separator, first_rows, is_spaced
from oddrow.tables.read.csv.marks import count, field_counts, has_long_line, is_bare, is_mostly_empty
from oddrow.tables.read.csv.text_table import TextTable
from oddrow.tables.read.header import LAYOUT_ROWS, find_layout
from oddrow.tables.read.source import Part, Source, no_rows
from oddrow.tables.read.strays import EMPTY_LINE, Earlier, announce, data_rows
from oddrow.tables.table import HEAD_ROWS, Origin, ReadOptions, Rows, Table
from oddrow.text.escaping import quoted
from oddrow.text.plurals import counted

_HEAD_BYTES = (2**18, 2**21, 2**23)
_WIDE = 50
_FROM_POLARS = (pl.exceptions.PolarsError, OSError)
# Digits that a float would lose, or that mark a code.
_NOT_A_QUANTITY = r"^[+-]?(?:0[0-9]|[0-9]{16})"


class DelimitedSource(Source):
    table_type = TextTable

    def __init__(self, path: Path, name: str, options: ReadOptions, paths: tuple[Path, ...]) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
        self.file = TextFile(path, name, options.encoding)
        self.stamp = _stamp(path)
        block, is_last = self._first_block()
        text = block.decode(errors="replace")
        if text.count("\0", 0, 1000) > len(text[:1000]) / 20:
            raise self.file.not_text()
        if re.match(r"(?i)\s*<(?:!doctype|\?xml|html|table)\b", text):  # as many a download named .xls is
            raise OddrowError(f"{name} is HTML or XML; open it in a spreadsheet, and save it as .xlsx or .csv")
        lines = list(itertools.islice(io.StringIO(text, newline=""), 20 * HEAD_ROWS))
        declared = re.match(r'"?sep=(.)"?\r?\n', text)  # Excel's way to name the separator
        visible = ["\n", *lines[1:]] if declared else lines
        self.separator = options.separator or (declared[1] if declared else find_separator(lines, name))
        self.spaced = is_spaced(lines, self.separator)
        rows, ends = first_rows(visible, self.separator, self.spaced, name)
        self.layout = find_layout(rows, name)
        skipped = "".join(lines[: [0, *ends][self.layout.first_data_row]])
        self.skipped_lines, self.skipped_bytes = skipped.count("\n"), len(skipped.encode())
        marked = self.file.start.startswith(codecs.BOM_UTF8) or self.file.found_encoding != "utf-8"
        self.origin = Origin(name, self.layout.headers, options, paths, self.separator, marked)
        self.text_types = dict.fromkeys(self.origin.columns, pl.String)

        body = block[self.skipped_bytes :]
        head = self._split(body, self.skipped_lines, Counter(), is_last).frame
        self.origin.head = head.head(HEAD_ROWS)
        self.n_rows = int(max(1, head.height) / self.file.first_share)

    def _first_block(self) -> tuple[bytes, bool]:
        """Enough of the file to find its layout and judge its size: more of one that is wide or packed."""
        for size in _HEAD_BYTES[bool(self.file.unpack) :]:
            block, is_last = next(self.file.blocks(size))
            if is_last or count(block, "\n") > LAYOUT_ROWS:
                break
        return block, is_last

    def row_estimate(self) -> int:
        return self.n_rows

    def frames(self) -> Iterator[pl.DataFrame]:
        return (part.frame for part in self.parts())

    def parts(self, numbers: Collection[str] = ()) -> Iterator[Part]:
        self._require_unchanged()
        skipped: Counter[str] = Counter()
        line, earlier = self.skipped_lines, Earlier(self._earlier_cells)
        parsed = dict.fromkeys(set(numbers).intersection(self._plain_columns), pl.Float64) if numbers else {}
        for block, is_last in self._bodies():
            part = None
            if (
                parsed
                and is_bare(block)
                and not (part := self._parse(block, self.text_types | parsed, is_last, earlier))
            ):
                parsed = {}  # later blocks are likely to fail too, and each would be split twice
            yield (part := part or self._split(block, line, skipped, is_last, earlier))
            earlier.move_on()
            line += part.frame.height if part.lines else count(block, "\n")
        self._announce(skipped)

    def _parse(self, block: bytes, types: dict, is_last: bool, earlier: Earlier) -> Part | None:
        """A block without quotes, its numbers parsed as it is split. None unless each line is a row that fits."""
        if (frame := self._regular(block, types)) is None:
            return None
        keep, _ = data_rows(frame, self.origin.headers, is_last, earlier)
        if not (keep.all() and self._all_full(frame, block, lambda: [block], keep)) or has_long_line(block):
            return None
        return Part(frame, block, functools.partial(self._lines_as_text, block))

    def _earlier_cells(self, place: int) -> Iterator[pl.Series]:
        """A column before the last block. This pass is made only for a last row that may be its sum."""
        blocks = (block for block, is_last in self._bodies() if not is_last)
        return (self._split(block, 0, Counter(), is_last=False).frame.to_series(place) for block in blocks)

    def _lines_as_text(self, block: bytes, wanted: Rows | None) -> pl.DataFrame:
        if wanted is None:
            return self._polars(block, self.text_types)
        return self._text_of(pl.read_lines(block).to_series().gather(np.asarray(wanted, np.int64)))

    def _text_of(self, lines: pl.Series) -> pl.DataFrame:
        # The empty first line keeps Polars from taking the start of a cell for a byte-order mark or a packed file.
        return self._polars("\n".join(["", *lines, ""]).encode(), self.text_types)[1:]

    def _bodies(self) -> Iterator[tuple[bytes, bool]]:
        skip = self.skipped_bytes
        for block, is_last in self.file.blocks(n_columns=len(self.text_types)):
            yield block[skip:], is_last
            skip = max(0, skip - len(block))

    def _announce(self, skipped: Counter[str]) -> None:
        guessed = not self.file.encoding and self.file.found_encoding == "windows-1252"
        advice = ["read as Windows-1252; if letters look wrong, name its encoding with --encoding"] * guessed
        announce(self.origin, advice + self.layout.notes, skipped)

    def read(self, keep_text: bool = False) -> Table:
        """The whole table. A plain file goes to Polars in one call, which also parses its columns of plain numbers."""
        file, head = self.file, self.origin.head
        assert head is not None
        if file.unpack or file.found_encoding != "utf-8" or self.spaced or not head.height:
            return super().read()
        body = np.memmap(file.path, mode="r").data[self.skipped_bytes :]
        if head.width > _WIDE and is_mostly_empty(body, head.width):
            return super().read()
        check_fits(self.name, self.memory_estimate())
        numbers = {} if keep_text else dict.fromkeys(self._plain_columns, pl.Float64)
        try:
            frame = self._polars(file.path, self.text_types | numbers, self.skipped_lines)
        except _FROM_POLARS:
            return super().read()
        keep, skipped = data_rows(frame, self.origin.headers, is_last=True)
        if frame.height < head.height or not self._all_full(
            frame, body, lambda: (block for block, _ in self._bodies()), keep
        ):
            return super().read()
        self._check_cell_sizes(frame)
        self._announce(skipped)
        if not keep.any():
            raise no_rows(self.name)
        places = np.flatnonzero(keep)
        reread = (lambda wanted: self._text(places, len(keep), wanted)) if numbers else None
        return TextTable(frame if keep.all() else frame.filter(keep), self.origin, reread=reread)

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

    def _all_full(
        self, frame: pl.DataFrame, text: bytes | memoryview, blocks: Callable[[], Iterable[bytes]], keep: np.ndarray
    ) -> bool:
        """Whether each kept row had all its fields. Only one that ends in an empty cell can have been padded."""
        if not (frame.to_series(frame.width - 1).is_null().to_numpy() & keep).any():
            return True
        # Polars refuses a line with too many fields, so without quotes the right total shows that none has too few.
        if count(text, self.separator) == frame.height * (frame.width - 1) and not count(text, '"'):
            return True
        counts = np.concatenate([field_counts(block, self.separator) for block in blocks()])
        return len(counts) == len(keep) and bool((counts[keep] == frame.width).all())

    def _text(self, places: np.ndarray, n_lines: int, wanted: Rows | None) -> pl.DataFrame:
        """Read cells again, as text. For a few rows, only their lines are split."""
        self._require_unchanged()
        path, chosen = self.file.path, places if wanted is None else places[np.asarray(wanted, np.int64)]
        if len(chosen) < n_lines / 4:
            # If a line follows the last row's, some cell holds a line break and lines are not rows.
            numbers = np.append(np.unique(chosen), n_lines) + self.skipped_lines
            scan = pl.scan_lines(path, row_index_name="number", glob=False)
            lines = scan.filter(pl.col("number").is_in(numbers.tolist())).collect()["line"]
            if len(lines) < len(numbers):
                return self._text_of(lines)[np.searchsorted(numbers, chosen + self.skipped_lines)]
        frame = self._polars(path, self.text_types, self.skipped_lines)
        return frame if wanted is None and len(places) == n_lines else frame[chosen]

    def _polars(self, data: Path | bytes, types: dict, skip_lines: int = 0) -> pl.DataFrame:
        return pl.read_csv(
            data,
            has_header=False,
            separator=self.separator,
            schema=types,
            skip_lines=skip_lines,
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )

    def _regular(self, block: bytes, types: dict) -> pl.DataFrame | None:
        """The block as Polars splits it, if it can."""
        if not block or (self.spaced and b'"' in block) or is_mostly_empty(block, len(types)):
            return None
        try:
            return self._polars(block, types)
        except _FROM_POLARS:
            return None

    def _split(
        self, block: bytes, lines_before: int, skipped: Counter[str], is_last: bool, earlier: Earlier | None = None
    ) -> Part:
        """The data rows of a block, as text."""
        if (frame := self._regular(block, self.text_types)) is not None:
            keep, left_out = data_rows(frame, self.origin.headers, is_last, earlier)
            if self._all_full(frame, block, lambda: [block], keep):
                skipped.update(left_out)
                if not (bare := is_bare(block)) or has_long_line(block):
                    self._check_cell_sizes(frame)
                return Part(frame, block if bare else None) if keep.all() else Part(frame.filter(keep))
        frame, counts, lines = self._split_slowly(block, lines_before, skipped)
        keep, left_out = data_rows(frame, self.origin.headers, is_last, earlier)
        skipped.update(left_out)
        if (short := keep & (counts < frame.width)).any():
            raise self._ragged(lines[short.argmax()], counts[short.argmax()])
        return Part(frame.filter(keep))

    def _split_slowly(
        self, block: bytes, before: int, skipped: Counter[str]
    ) -> tuple[pl.DataFrame, np.ndarray, list[int]]:
        """The block's rows padded to full width, with each one's number of fields and its line in the file."""
        width, records, counts, lines = len(self.text_types), [], [], []
        text = io.StringIO(block.decode(errors="replace"), newline="")
        reader = csv.reader(text, delimiter=self.separator, skipinitialspace=self.spaced, strict=True)
        line, n_short = before + 1, 0
        try:
            for record in reader:
                if not "".join(record).strip():
                    skipped[EMPTY_LINE] += 1
                elif "".join(record[width:]).strip():
                    raise self._ragged(line, len(record))
                else:
                    records.append([cell or None for cell in record[:width]] + [None] * (width - len(record)))
                    counts.append(len(record))
                    lines.append(line)
                    if (n_short := n_short + (len(record) < width)) > LAYOUT_ROWS:
                        break  # more than any footer has: the caller names the first
                line = before + reader.line_num + 1
        except csv.Error as error:
            raise bad_quotes(self.name, line, error) from None
        return pl.DataFrame(records, schema=self.text_types, orient="row"), np.array(counts, np.int64), lines

    def _ragged(self, line: int, n_fields: int) -> OddrowError:
        return OddrowError(
            f"{self.name}, line {line}: {counted(int(n_fields), 'field')} where the header has "
            f"{len(self.text_types)}; correct or remove that line, and put any cell that holds "
            f"{quoted(self.separator)} in quotes"
        )

    def _check_cell_sizes(self, frame: pl.DataFrame) -> None:
        for longest in frame.select(pl.col(pl.String).str.len_bytes().max()):
            if (longest.item() or 0) > MAX_CELL_BYTES:
                raise oversized(f"a cell in column {quoted(longest.name)} of {self.name}")

    def _require_unchanged(self) -> None:
        if _stamp(self.file.path) != self.stamp:
            raise OddrowError(f"{self.name} changed while it was being read; run again once it is complete")


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None
