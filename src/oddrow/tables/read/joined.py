"""Several files as one table. Each keeps its own encoding, separator, titles, order of columns and decimal mark."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.runtime import progress
from oddrow.tables.cells.ambiguity import head_votes, only
from oddrow.tables.cells.numbers import DECIMAL_MARK, parse_numbers, stated_mark
from oddrow.tables.cells.times import DATE_ORDER
from oddrow.tables.cells.words import LABEL_HINTS, name_hint
from oddrow.tables.read.source import Source, announce, compact
from oddrow.tables.table import HEAD_ROWS, Origin, Table
from oddrow.text.escaping import quoted
from oddrow.text.plurals import counted

T = TypeVar("T")
BATCH_CELLS = 2**20  # small files are gathered, since each batch has a cost
_KEPT_ROWS = 100  # of each file's head, for there may be thousands of files


@dataclasses.dataclass
class _Member:
    source: Source
    columns: list[str]  # its own names, in the first file's order
    mark: str  # empty unless its first rows show one
    order: str
    n_bytes: int


class JoinedSource(Source):
    def __init__(self, sources: Iterator[Source], partitions: pl.DataFrame, origin: Origin, notes: list[str]) -> None:
        """``origin`` gives the name, options and paths. ``partitions`` has a row of further cells for each file."""
        self._members, self._notes, heads, n_head = list[_Member](), notes, [], 0
        while (source := _next_quietly(sources)) is not None:
            first = self._members[0].source.origin if self._members else source.origin
            head = source.origin.head
            assert head is not None
            columns, start = _matched(first, source.origin), Table(head, source.origin)
            conventions = stated_mark(start), only(head_votes(start, DATE_ORDER))
            self._members.append(_Member(source, columns, *conventions, source.memory_estimate()))
            source.origin.head = compact(head.head(_KEPT_ROWS))
            heads.append(head.head(HEAD_ROWS - n_head) if n_head < HEAD_ROWS else head.clear())
            n_head += head.height
        if len(orders := {one.order: one.source.name for one in self._members if one.order}) > 1:
            raise OddrowError(f"{orders['day']} has the day first and {orders['month']} the month; read them apart")
        origins = [one.source.origin for one in self._members]
        separators, marks = {one.separator for one in origins}, {one.mark for one in self._members} - {""}
        self._is_mixed = len(marks) > 1 or (len(separators) > 1 and not origin.options.decimal)
        self._marks = {  # a file that shows no mark follows those that are separated as it is
            own: only({one.mark for one in self._members if one.source.origin.separator == own} - {""})
            for own in separators
        }
        self._partitions = [one.cast(pl.String) for one in partitions if first.match(one.name) is None]
        self.origin = dataclasses.replace(
            origin,
            headers=first.headers + [one.name for one in self._partitions],
            options=dataclasses.replace(origin.options, decimal="." if self._is_mixed else only(marks) or None),
            separator="," if self._is_mixed else first.separator,
            needs_byte_order_mark=any(one.needs_byte_order_mark for one in origins),
        )
        self._types = common_types([head[one.columns].dtypes for head, one in zip(heads, self._members, strict=True)])
        self.table_type = self._members[0].source.table_type if "" not in separators else Table
        self.origin.head = pl.concat(self._aligned(at, head, 0) for at, head in enumerate(heads) if len(head) or not at)

    def row_estimate(self) -> int:
        return sum(one.source.row_estimate() for one in self._members)

    def memory_estimate(self) -> int:
        return sum(one.n_bytes for one in self._members)

    def frames(self) -> Iterator[pl.DataFrame]:
        gathered, done, given = list[pl.DataFrame](), 0, 0
        for place, member in enumerate(self._members):
            frames, start = member.source.frames(), done
            self.origin.starts[start] = member.source.name
            while (frame := _next_quietly(frames)) is not None:
                gathered.append(self._aligned(place, frame, done - start))
                done += frame.height
                if (done - given) * frame.width >= BATCH_CELLS:
                    yield pl.concat(gathered, rechunk=True)
                    gathered, given = [], done
        announce(self.origin, self._notes + self._members_notes())
        if gathered:
            yield pl.concat(gathered, rechunk=True)

    def _aligned(self, place: int, frame: pl.DataFrame, first_row: int) -> pl.DataFrame:
        source, columns = self._members[place].source, self._members[place].columns
        if self._is_mixed and self._members[place].mark != ".":
            rows = range(first_row, first_row + frame.height)
            table = Table(frame, source.origin, row_numbers=rows, whole=source.frames)
            frame = pl.DataFrame([_with_point(table, cells, self._marks[source.origin.separator]) for cells in frame])
        cells = as_types(frame[columns], self._types).get_columns()
        cells += [one.new_from_index(place, frame.height) for one in self._partitions]
        return pl.DataFrame(dict(zip(self.origin.columns, cells, strict=True)))

    def _members_notes(self) -> list[str]:
        """One line for all the files that have the same note, but for its example."""
        alike: dict[str, list[str]] = {}
        for origin in (one.source.origin for one in self._members):
            for note in origin.notes or ():
                alike.setdefault(re.split(r" \(|, from ", note)[0], []).append(f"{origin.name}: {note}")
        notes = [
            one[0] + f"; likewise in {counted(len(one) - 1, 'more file')}" * bool(one[1:]) for one in alike.values()
        ]
        commas = [one.source.name for one in self._members if self._is_mixed and one.mark == ","]
        return notes + [f"decimal commas became points, as in {name}, to match the other files" for name in commas[:1]]


def _next_quietly(items: Iterator[T]) -> T | None:
    """Without the notes of one file, which are gathered later."""
    with progress.listening(progress.Listener()):
        return next(items, None)


def _matched(first: Origin, other: Origin) -> list[str]:
    """Columns go by their names, letter case and spacing aside. Those of one name go by their order."""
    own: dict[str, str] = {}
    for key in [*first.namesakes, *other.namesakes]:
        ours, theirs = first.namesakes.get(key, []), other.namesakes.get(key, [])
        if len(ours) != len(theirs):
            raise unlike(first.name, other.name, max(ours, theirs, key=len)[-1])
        own |= dict(zip(ours, theirs, strict=True))
    return [own[name] for name in first.columns]


def unlike(first: str, other: str, column: str) -> OddrowError:
    return OddrowError(f"only one of {first} and {other} has a column {quoted(column)}; rename it, or read them apart")


def _with_point(table: Table, cells: pl.Series, mark: str) -> pl.Series:
    """Swap the marks of the figures that their own file writes with a decimal comma, so 1.234 stays 1,234."""
    assert table.origin.head is not None
    if cells.dtype != pl.String or name_hint(cells.name) in LABEL_HINTS:
        return cells
    first = pl.concat([table.origin.head[cells.name], cells]).drop_nulls().head(_KEPT_ROWS)
    if 2 * np.isnan(DECIMAL_MARK.read(first)).all(axis=0).sum() >= len(first):
        return cells
    by_point, by_comma = DECIMAL_MARK.read(cells)
    is_comma = (parse_numbers(table, cells, mark).to_numpy() == by_comma) & (by_point != by_comma)
    swapped = cells.str.replace_all(r"([0-9])\.", "${1}\0").str.replace_all(r",([0-9-])", ".${1}")
    return swapped.str.replace_all("\0", ",", literal=True).zip_with(pl.Series(is_comma), cells)


def common_types(parts: Sequence[Sequence[pl.DataType]]) -> list[pl.DataType]:
    """For each column, the type that holds what every part has in it: text, unless they are of one kind."""
    types = []
    for column in zip(*parts, strict=True):
        own = set(column) - {pl.Null()} or {pl.Null()}
        kinds = {"number" if one.is_numeric() else pl.Datetime if one == pl.Date else type(one) for one in own}
        empties = (pl.DataFrame(schema={"": one}) for one in own)
        types.append(pl.concat(empties, how="vertical_relaxed").dtypes[0] if len(kinds) == 1 else pl.String())
    return types


def as_types(frame: pl.DataFrame, types: list[pl.DataType]) -> pl.DataFrame:
    return frame if frame.dtypes == types else pl.DataFrame(list(map(as_type, frame, types)))


def as_type(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.String and cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if dtype == pl.String and cells.dtype.is_float():  # among decimal commas, 1.234 would be read as 1234
        return cells.cast(pl.String).str.strip_suffix(".0").str.replace(r"\.[0-9]{3}$", "${0}0")
    return cells.cast(dtype)
