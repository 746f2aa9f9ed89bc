"""Finds the header among the first rows, below any titles.

The header is the widest row of names above the first row that is plainly a record. Of two such rows it is the
upper, unless that has the marks of a title, so that a doubtful row stays in the table.
"""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.read.grid.looks import (
    CODE,
    EMPTY,
    FIGURE,
    JUDGED_COLUMNS,
    NOTHING,
    TIME,
    is_value,
    kinds_of,
    patterns_of,
    usual_kinds,
)
from oddrow.tables.table import ReadOptions
from oddrow.text.escaping import quoted
from oddrow.text.plurals import counted

LAYOUT_ROWS = 100
_UNIT = re.compile(r"[(\[].*[)\]]|[-=:]*")
_MOST_SUMMARY_ROWS = 20  # balances, or a portfolio's holdings
_MOST_UNIT_LETTERS = 5  # kWh/a, but not "unknown"


@dataclass(frozen=True)
class Start:
    """Where a table begins. Places count the rows given to ``find_start``."""

    headers: list[str]
    first_record: int
    notes: list[str]


def find_start(rows: list[list[str]], name: str, options: ReadOptions, given: int = 0) -> Start:
    """``given`` is the place of the row that ``options.header_line`` names."""
    filled = [place for place, row in enumerate(rows) if "".join(row).strip()]
    if options.header_line and given not in filled:
        raise OddrowError(f"line {options.header_line} of {name} is empty or past its end; check --header-line")
    if not filled:
        raise OddrowError(f"{name} is empty; export it again with its header and rows")
    places = [place for place in filled if place >= given][:LAYOUT_ROWS]
    top = _Top([rows[place] for place in places], places)
    top = top if options.header_line or options.no_header else top.below_summary()
    header = 0 if options.header_line else None if options.no_header else top.header()
    notes = []
    if header is None:
        start = 0 if options.keep_all_rows else top.first_without_header()
        first = top.places[start]
        headers = [f"column_{place + 1}" for place in range(max(top.lengths[top.is_wide]))]
        notes += ["no header, so the columns are numbered; name its line with --header-line"] * (not options.no_header)
    else:
        start, first, headers = header, top.places[header] + 1, list(top.rows[header])
        while len(headers) > top.usual_length and not headers[-1].strip():
            headers.pop()
        if top.is_record[header] and not options.header_line:
            notes.append("took a row of figures for the header; if it is a record, pass --no-header")
        if first in top.places and not options.keep_all_rows and top.is_units(header + 1):
            notes.append(f"left out 1 row of units below the header ({_shown(rows[first])})")
            first += 1
    if above := [place for place in filled if place < top.places[start]]:
        notes.insert(0, f"left out {counted(len(above), 'line')} above the table, from {_shown(rows[above[0]])}")
    return Start(headers, first, notes)


def _shown(row: list[str]) -> str:
    return quoted(" ".join(" ".join(row).split()))


class _Top:
    """The first rows that hold anything, each compared with the columns that most of them form."""

    def __init__(self, rows: list[list[str]], places: list[int]) -> None:
        self.places, self.rows = places, rows
        self.lengths = np.array(list(map(len, self.rows)))
        self.follows_blank = np.diff(places, prepend=places[0]) > 1
        width = min(JUDGED_COLUMNS, self.lengths.max())
        cells = pl.DataFrame([[*row[:width], *[""] * (width - len(row))] for row in self.rows], orient="row")
        self.kinds, self.patterns = kinds_of(cells), patterns_of(cells)

        self.fill = fill = (self.kinds != EMPTY).sum(axis=1)
        self.has_value = has_value = np.logical_or.reduce(is_value(self.kinds).T)
        # Titles may outnumber the records, so a row weighs as the square of its cells.
        usual = (
            np.repeat(fill[has_value], fill[has_value] ** 2)
            if has_value.any()
            else [np.median(fill), fill[-1] * (fill[-1] > 2)]
        )
        self.is_wide = (fill > (np.median(usual) if has_value.any() else max(usual)) / 2) | (not fill.any())
        body = np.flatnonzero(self.is_wide & (has_value | ~has_value.any()))
        self.body = body[len(body) > 1 :]  # the first may be a header that holds figures
        self.usual_length = Counter(self.lengths[self.body]).most_common(1)[0][0]
        self.columns = usual_kinds(self.kinds[self.body])

        self.recurs = (self.kinds >= CODE) & np.array([self._recurring(row) for row in range(len(places))])
        of_values = is_value(self.columns)
        fits = is_value(self.kinds) & ((self.kinds == self.columns) | (self.columns == EMPTY))
        fits |= self.recurs | (of_values & (self.kinds == NOTHING))
        self.n_fits, self.n_misfits = fits.sum(axis=1), (of_values & ~fits & (self.kinds != EMPTY)).sum(axis=1)
        needed = 1 if of_values.any() else np.maximum(1, fill / 2)
        self.is_record = self.is_wide & (self.n_fits >= np.maximum(needed, self.n_misfits))

    def _recurring(self, row: int) -> np.ndarray:
        """Which of a row's cells a later record has too. The header may come again, so copies of it do not count."""
        same = self.patterns[self.body[self.body > row]] == self.patterns[row]
        return same[is_value(self.kinds[row]).any() | ~same.all(axis=1)].any(axis=0)

    def below_summary(self) -> "_Top":
        """An account's details may look like a table, but the real one is set apart from them, and seldom narrower."""
        fill, has_value = self.fill, self.has_value
        for row in np.flatnonzero(self.follows_blank[:-1] & ~has_value[:-1] & has_value[1:])[::-1]:
            is_wider, n_above = fill[row] > fill[:row].max() and fill[row + 1] > fill[row] / 3, has_value[:row].sum()
            is_names = self.is_wide[row] and not self.n_fits[row] and self.rows[row] not in self.rows[:row]
            if n_above <= (_MOST_SUMMARY_ROWS if is_wider else 1 if is_names and fill[row] >= fill[:row].max() else -1):
                return _Top(self.rows[row:], self.places[row:])
        return self

    def header(self) -> int | None:
        start = self._first_plain_record()
        is_spanning = (self.lengths >= self.usual_length) & (self.n_misfits > 0) & (self.kinds[:, 0] == EMPTY)
        names = [row for row in range(start) if (self.is_wide[row] or is_spanning[row]) and not self.is_record[row]]
        if not names:
            first = int(np.argmax(self.is_wide))
            if self._figures_are_names(first):
                return first
            row = start - 1  # a header that names few of the columns is as long as the records, and touches them
            is_attached = 0 < start < len(self.rows) and not self.follows_blank[start] and not self.is_record[row]
            return row if is_attached and self.n_misfits[row] and self.lengths[row] >= self.usual_length else None
        most = max(map(self._n_names, names))
        header, *others = [row for row in names if self._n_names(row) == most]
        for row in others:
            if (self.follows_blank[header + 1 : row + 1].any() or self._is_title(header)) and not self.is_units(row):
                header = row
        return header

    def _first_plain_record(self) -> int:
        plain = self.is_record & (self.n_misfits == 0) & [not row[0].rstrip().endswith(":") for row in self.rows]
        if not is_value(self.columns).any() and not plain.any():
            return int(np.argmax(self.is_wide)) + 1
        return int(np.argmax(plain)) if plain.any() else len(plain)

    def first_without_header(self) -> int:
        """Rows that are as long as the records and touch them are left for the sieve to judge."""
        first = int(np.argmax(self.is_record if self.is_record.any() and self.header() is None else self.is_wide))
        while first and not self.follows_blank[first] and self.lengths[first - 1] >= self.usual_length:
            first -= 1
        return first

    def _n_names(self, row: int) -> int:
        return len({cell.strip() for cell in self.rows[row][: 2 * self.usual_length]} - {""})

    def _is_title(self, row: int) -> bool:
        cells, below = self.rows[row], self.rows[row + 1]
        is_sentence = all(cell[:1] == " " for cell in cells[1:]) and not any(cell[:1] == " " for cell in below)
        return bool(re.search(r"^#|:\s*$", cells[0]) or is_sentence or is_value(self.kinds[row]).any())

    def is_units(self, row: int) -> bool:
        """Whether a row holds only units, or the dashes that database tools rule below the header."""
        cells = [cell.strip() for cell in self.rows[row]]
        if re.fullmatch(r"[-=:]+", "".join(cells)) and min(map(len, cells)) > 1:
            return True
        marked = np.array([bool(_UNIT.fullmatch(cell)) for cell in cells[:JUDGED_COLUMNS]])
        short = np.array([len(cell) <= _MOST_UNIT_LETTERS and len(cells) > 1 for cell in cells[:JUDGED_COLUMNS]])
        is_unit = marked | (short & ((self.columns == FIGURE) & (self.kinds[row] >= CODE))[: len(short)])
        return bool(
            is_unit.all() and self.n_misfits[row] and not is_value(self.kinds[row]).any() and not self.recurs[row].any()
        )

    def _figures_are_names(self, row: int) -> bool:
        """Whether a row that could be the first record is a header, such as 0,1,2 or country,2023,2022."""
        kinds, below = self.kinds[row], self.body[self.body > row]
        places = np.flatnonzero(kinds == FIGURE)
        figures = _numbers(self.rows[row], places)
        if (kinds == TIME).any() or np.isnan(figures).any() or len(set(figures)) < len(figures):
            return False
        others = np.array([_numbers(self.rows[other], places) for other in below]).reshape(len(below), len(places))
        if len(places) > 7 and _is_even(figures) and not any(map(_is_even, others)):  # such as wavelengths
            return True
        if not all(self.rows[row][place].strip().isdecimal() for place in places):
            return False
        if self.n_misfits[row] or not len(places):
            return bool(self.n_misfits[row] >= max(1, self.recurs[row].sum() + (kinds == NOTHING).sum()))
        has_fractions = (self.patterns[below][:, places] != "9").mean(axis=0) > 0.75 if len(below) else figures < 0
        if np.array_equal(figures, np.arange(len(places))) and len(places) >= (kinds != EMPTY).sum():  # from pandas
            return len(places) > 2 or bool(has_fractions.all())
        if self.recurs[row].any():
            return False
        low, high = np.fmin.reduce(others, initial=np.inf), np.fmax.reduce(others, initial=-np.inf)
        is_outside = (figures < 2 * low - high) | (figures > 2 * high - low)
        is_year = (abs(figures - 2000) < 100) & ~((low > 1900) & (high < 2100))
        n_unlike = (has_fractions | is_year | (is_outside & (len(below) > 4))).sum()
        words = [place for place in np.flatnonzero(kinds >= CODE).tolist() if self._is_unlike(row, below, place)]
        return bool(is_year.all() or n_unlike + 2 * len(words) >= max(2, len(places) / 2))

    def _is_unlike(self, row: int, below: np.ndarray, place: int) -> bool:
        """Whether the cells below agree in having digits or capitals, and this one does not."""
        looks = [("9" in cell, cell.islower()) for cell in self.patterns[[row, *below], place] if cell]
        return len(looks) > 3 and any(look[0] not in look[1:] for look in zip(*looks, strict=True))


def _numbers(row: list[str], places: np.ndarray) -> np.ndarray:
    cells = [row[place].strip().replace(",", ".") if place < len(row) else "" for place in places]
    return pl.Series(cells, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy().clip(-1e300, 1e300)


def _is_even(numbers: np.ndarray) -> bool:
    return bool(np.allclose(np.diff(numbers), numbers[1] - numbers[0]))
