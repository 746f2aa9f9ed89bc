"""The rows of a CSV file, whose cells get their types wherever the result has types."""

import contextlib
import itertools
from collections.abc import Callable

import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.cells.numbers import assumed_mark, is_complete
from oddrow.tables.cells.times import DATE_ORDER, DAY, parse_times
from oddrow.tables.cells.words import LABEL_HINTS, TRUTH, fold, is_yes_or_no, looks_like_value, name_hint
from oddrow.tables.cells.zones import has_zone
from oddrow.tables.table import Table

_WHOLE = r"^(?:0|-?[1-9][0-9]{0,14})$"
_DECIMAL = r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][+-][0-9]{1,2})?$"
_LOST_AS_A_TIME = r"(?i):[0-9]+[.,][0-9]{7}|:.*[a-z]{2}t\s*$"  # nanoseconds, or a zone's name such as EST


class TextTable(Table):
    def native(self, frame: pl.DataFrame, with_input: bool = False) -> pl.DataFrame:
        """In Python, times and booleans have their types too. A written file keeps them as they were spelled."""
        if not with_input:
            return frame
        typed = self.typed_output(frame)
        return typed.with_columns(
            self._time_or_boolean(cells.alias(own)).alias(cells.name)
            for own, cells in zip(self.columns, typed, strict=False)
            if cells.dtype == pl.String and cells.count() and name_hint(own) not in LABEL_HINTS
        )

    def _time_or_boolean(self, cells: pl.Series) -> pl.Series:
        first = cells.drop_nulls()[0]
        if fold(first) in TRUTH and is_yes_or_no(set(map(fold, spellings := cells.drop_nulls().unique()))):
            return cells.replace_strict(spellings, [bool(TRUTH[fold(cell)]) for cell in spellings], default=None)
        if looks_like_value(first) and DATE_ORDER.reads(first) and not cells.str.contains(_LOST_AS_A_TIME).any():
            with contextlib.suppress(OddrowError):  # a column that the model ignores may leave day and month open
                return _as_times(cells, parse_times(self, cells))
        return cells

    def typed_output(self, added: pl.DataFrame) -> pl.DataFrame:
        """A column becomes numbers only if no cell in the whole file loses by it, so 007 and long ids stay text."""
        if ("types", "") not in (settled := self.origin.settled):
            settled["types", ""] = self._number_types(self.cells())
        types = {self.columns[place]: dtype for place, dtype in settled["types", ""].items()}
        is_parsed_alike = types.keys() >= set(self.frame.select(pl.selectors.float()).columns)
        cells = self.frame if is_parsed_alike else self.cells()
        return cells.cast(types).rename(self.renamed(added.columns)).hstack(added)

    def _number_types(self, frame: pl.DataFrame) -> dict[int, type[pl.DataType]]:
        start, everything = frame.head(100), set(range(len(self.columns)))
        # The code 1.10 is not 1.1, and 1.100 may be 1100.
        quantities = {place for place in everything if name_hint(self.columns[place]) not in LABEL_HINTS}
        whole = _matching(start, everything, _WHOLE)
        decimal = _matching(start, quantities if assumed_mark(self) == "." else set(), _DECIMAL)
        fractional, filled = decimal - whole, set()
        for part in [frame] if self.is_whole else self.whole_file():
            filled |= {place for place, cells in enumerate(part) if cells.count()}
            whole = _matching(part, whole, _WHOLE)
            # A column that began with fractions is no code, and a cast tests it faster than a pattern would.
            parsed = _passing(part, decimal & fractional, _is_number)
            decimal = parsed | (decimal & whole) | _matching(part, decimal - fractional - whole, _DECIMAL)
        return {place: pl.Int64 if place in whole else pl.Float64 for place in (whole | decimal) & filled}


def _as_times(cells: pl.Series, seconds: pl.Series) -> pl.Series:
    """The cells as dates, times of day or moments, if all of them are of one kind."""
    n_zoned, undated = has_zone(cells).sum(), cells.str.contains(r"^\s*[0-9]{1,2}:")
    is_rounded = cells.filter(seconds.abs() > 2**32).str.contains(r":[0-9]+[.,]0*[1-9]")  # 9999-12-31 23:59:59.999999
    if not is_complete(cells, seconds) or 0 < n_zoned < cells.count() or is_rounded.any():
        return cells
    moments = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us", "UTC" if n_zoned else None))
    if undated.any():
        return moments.dt.time() if undated.all() and not n_zoned and (seconds < DAY).all() else cells
    has_clock = n_zoned or (seconds % DAY).max() or cells.str.contains(":", literal=True).any()
    return moments if has_clock else moments.dt.date()


def _matching(frame: pl.DataFrame, places: set[int], pattern: str) -> set[int]:
    return _passing(frame, places, lambda cell: cell.str.contains(pattern))


def _is_number(cell: pl.Expr) -> pl.Expr:
    return cell.is_null() | cell.cast(pl.Float64, strict=False).is_not_null()


def _passing(frame: pl.DataFrame, places: set[int], test: Callable[[pl.Expr], pl.Expr]) -> set[int]:
    """The places of the columns in which every filled cell passes."""
    results = frame.select(test(pl.nth(place)).all() for place in sorted(places))
    return set(itertools.compress(sorted(places), results.row(0))) if places else set()
