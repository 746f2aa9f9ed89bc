"""A table in memory, with what is known of where it came from."""

import difflib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.runtime.arrays import transposed
from oddrow.tables.sizes import check_width
from oddrow.text.escaping import quoted
from oddrow.text.folding import name_key

HEAD_ROWS = 1000
Rows = Sequence[int] | np.ndarray


@dataclass(frozen=True)
class ReadOptions:
    """Settles what a file leaves open. Each is found from the file where it is None."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    header_line: int | None = None  # of the file or the sheet, from 1
    no_header: bool = False
    keep_all_rows: bool = False  # below the header, even totals and notes
    query: str | None = None  # for a database

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise OddrowError(f"the decimal mark must be . or , and not {quoted(self.decimal)}")
        if self.header_line is not None and self.no_header:
            raise OddrowError("give either --header-line or --no-header, not both")
        if self.header_line is not None and self.header_line < 1:
            raise OddrowError(f"the header's line is counted from 1, so it cannot be {self.header_line}")
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise OddrowError(f"the separator must be one ASCII character or tab, not {quoted(self.separator)}")


@dataclass
class Origin:
    """What every batch of one file shares, so that a cell reads the same in a batch as in the whole."""

    name: str
    headers: list[str]  # as typed: they may repeat or be empty
    options: ReadOptions = field(default_factory=ReadOptions)
    paths: tuple[Path, ...] = ()
    separator: str = ""  # empty unless the file is delimited text
    needs_byte_order_mark: bool = False
    head: pl.DataFrame | None = None  # the first rows, as they came
    notes: list[str] | None = None  # of what was left out or assumed, once a pass has reached the end
    settled: dict[tuple[str, str], Any] = field(default_factory=dict)  # answers that took a look at the whole file
    starts: dict[int, str] = field(default_factory=dict)  # of several files, the name at each one's first row
    copies: object = None  # the temporary files, which must last while rows may be read again

    def __post_init__(self) -> None:
        check_width(self.name, len(self.headers))
        self._matches: dict[tuple[str, ...], list[str | None]] = {}

    @functools.cached_property
    def columns(self) -> list[str]:
        """The headers, made distinct."""
        taken, names = set(self.headers), {}
        for place, header in enumerate(self.headers, 1):
            is_pattern = header == "*" or (header[:1], header[-1:]) == ("^", "$")  # to Polars, wherever it is used
            name = header if header.strip() and not is_pattern else f"column_{place}"
            while name in names or (name != header and name in taken):
                name = f"{name}_{place}"
            names[name] = header
        return list(names)

    @functools.cached_property
    def namesakes(self) -> dict[str, list[str]]:
        """The columns under each header, letter case and spacing aside."""
        groups: dict[str, list[str]] = {}
        for name, header in zip(self.columns, self.headers, strict=True):
            groups.setdefault(name_key(header if header.strip() else name), []).append(name)
        return groups

    @functools.cached_property
    def _by_key(self) -> dict[str, list[str]]:
        own = {name_key(name): [name] for name in self.columns}
        return own | self.namesakes

    @functools.cached_property
    def _groups(self) -> dict[str, list[str]]:
        return {name: group for group in self.namesakes.values() for name in group}

    def namesakes_of(self, name: str) -> list[str]:
        return self._groups[name]

    def match_all(self, names: tuple[str, ...]) -> list[str | None]:
        """``match`` for each name. Every batch of a file asks the same, and there may be thousands."""
        if names not in self._matches:
            self._matches[names] = list(map(self.match, names))
        return self._matches[names]

    def match(self, name: object) -> str | None:
        """The table's own spelling of a column name, if it has that column."""
        group = self._by_key.get(name_key(name), [])
        return next((own for own in group if own.strip() == str(name).strip()), group[0] if group else None)


class Table:
    """Rows of a file or a frame.

    ``frame`` may hold a text file's plain numbers already parsed; ``cells`` always gives them as they came.
    """

    lines: bytes | None = None  # the rows as unquoted delimited text, which a writer can copy
    _locate: Callable[[], np.ndarray] | None = None

    def __init__(
        self,
        frame: pl.DataFrame,
        origin: Origin,
        *,
        row_numbers: range | np.ndarray | None = None,
        reread: Callable[[Rows | None], pl.DataFrame] | None = None,
        whole: Callable[[], Iterator[pl.DataFrame]] | None = None,
        lines: bytes | None = None,
        locate: Callable[[], np.ndarray] | None = None,
    ) -> None:
        self.frame, self.origin, self._reread, self._whole = frame, origin, reread, whole
        self.lines, self._locate = lines, locate
        self.row_numbers = range(frame.height) if row_numbers is None else row_numbers
        self.plain_numbers: set[str] = set()  # text columns seen to hold nothing else, which writers need not inspect

    @property
    def name(self) -> str:
        return self.origin.name

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.origin.paths

    @property
    def columns(self) -> list[str]:
        return self.origin.columns

    @property
    def n_rows(self) -> int:
        return len(self.row_numbers)

    @property
    def first_row(self) -> int:
        return int(self.row_numbers[0]) if self.n_rows else 0

    @property
    def is_whole(self) -> bool:
        """False for a batch or a sample of a larger file."""
        return self._whole is None

    def cells(self, rows: Rows | None = None) -> pl.DataFrame:
        """The cells as they came: all of them, or those of the given rows in that order."""
        if self._reread:
            return self._reread(rows)
        return self.frame if rows is None else self.frame[np.asarray(rows, np.int64)]

    def source_lines(self) -> np.ndarray | None:
        """The line of the text file, or row of the sheet, on which each row starts, from 1. None for other sources."""
        return self._locate() if self._locate else None

    def whole_file(self) -> Iterator[pl.DataFrame]:
        """Every cell of the file that these rows are from, in parts."""
        return self._whole() if self._whole else iter([self.cells()])

    def find(self, name: object) -> str:
        """The table's own spelling of a column name."""
        if (own := self.origin.match(name)) is not None:
            return own
        close = difflib.get_close_matches(name_key(name), self.origin.namesakes, n=1)
        listed = ", ".join(map(quoted, self.columns[:12])) + (", ..." if len(self.columns) > 12 else "")
        advice = f"did you mean {quoted(self.origin.namesakes[close[0]][0])}?" if close else f"it has {listed}"
        raise OddrowError(f"{self.name} has no column {quoted(name)}; {advice}")

    def column(self, name: str, merged: bool = False) -> pl.Series:
        """A column by its own name, as numbers, times, booleans or text. ``merged`` fills its gaps from namesakes."""
        series = _simplified(self.frame.get_column(name))
        if merged:
            parts = [self.column(other) for other in self.origin.namesakes_of(name)]
            parts = [part.replace("", None) if part.dtype == pl.String else part for part in parts]
            series = pl.select(pl.coalesce(parts).alias(name)).to_series()
        return series

    def where(self, name: str, row: int) -> str:
        """A cell's place, for a message."""
        number = self.row_numbers[int(row)]
        start = max((start for start in list(self.origin.starts) if start <= number), default=0)
        return f"{self.origin.starts.get(start, self.name)}, column {quoted(name)}, row {number - start + 1}"

    def output(self, added: pl.DataFrame) -> pl.DataFrame:
        """The cells with ``added`` to their right."""
        return self.cells().rename(self.renamed(added.columns)).hstack(added)

    def typed_output(self, added: pl.DataFrame) -> pl.DataFrame:
        """The same, for frames and files whose columns have types."""
        return self.output(added)

    def renamed(self, added: Sequence[str]) -> dict[str, str]:
        """New names for the columns that would collide with ``added``."""
        names = {}
        for name in set(added).intersection(self.columns):
            names[name] = f"{name}_input"
            while names[name] in self.columns:
                names[name] += "_input"
        return names

    def native(self, frame: pl.DataFrame, with_input: bool = False) -> Any:
        """``frame`` in the caller's kind of table, after the caller's own columns if ``with_input``."""
        return self.output(frame) if with_input else frame


class ArrayTable(Table):
    """A 2-D array of numbers. It becomes a frame only if something asks for one."""

    def __init__(self, matrix: np.ndarray, origin: Origin) -> None:
        self.matrix, self.origin, self._reread, self._whole = matrix, origin, None, None
        self.row_numbers, self.plain_numbers = range(len(matrix)), set()
        self.places = {name: place for place, name in enumerate(origin.columns)}

    @functools.cached_property
    def frame(self) -> pl.DataFrame:  # type: ignore[override]
        return pl.DataFrame(list(map(pl.Series, self.columns, transposed(self.matrix))))

    def column(self, name: str, merged: bool = False) -> pl.Series:
        return pl.Series(name, self.matrix[:, self.places[name]])

    def cells(self, rows: Rows | None = None) -> pl.DataFrame:
        if rows is None:
            return self.frame
        return pl.from_numpy(self.matrix[np.asarray(rows, np.int64)], schema=self.columns, orient="row")


def _simplified(series: pl.Series) -> pl.Series:
    dtype = series.dtype
    if isinstance(dtype, pl.Categorical | pl.Enum | pl.Null):
        return series.cast(pl.String)
    if isinstance(dtype, pl.Duration):
        return series.dt.total_seconds(fractional=True)
    if isinstance(dtype, pl.Decimal):
        return series.cast(pl.Float64 if dtype.scale else pl.Int128)
    return series
