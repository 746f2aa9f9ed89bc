"""Rows below the header that are not data: empty ones, the header again, subtotals, totals and footers."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from oddrow.runtime import progress
from oddrow.tables.cells.numbers import addends
from oddrow.tables.cells.words import NO_VALUE, fold, looks_like_value
from oddrow.tables.read.subtotals import find_subtotals, may_have_subtotals
from oddrow.tables.table import Origin
from oddrow.text.escaping import quoted
from oddrow.text.plurals import counted

EMPTY_LINE, _REPEATED_HEADER, _SUBTOTAL = "empty line", "repeated header", "subtotal"
_TRAILER_ROWS = 10
_ROWS_TO_COMPARE = 100
_TOTAL = re.compile(
    r"(?:grand |sub ?|overall )?(?:totals?|sum|summe|gesamt(?:summe)?|totaal|totale|average|mean|count"
    r"|(?:closing|ending) balance)"
    r"(?: amount| général| for .*| ?\(.*\))? ?:?"
)


@dataclass
class Earlier:
    """What one pass over a file knows of the parts before the one at hand."""

    cells: Callable[[int], Iterable[pl.Series]]  # of the column in this place, up to the last part
    previous: pl.DataFrame | None = None  # with its subtotals, which mark where groups start
    latest: pl.DataFrame | None = None
    n_parts: int = 0

    def move_on(self) -> None:
        self.previous, self.n_parts = self.latest, self.n_parts + 1


def data_rows(
    frame: pl.DataFrame, headers: list[str], is_last: bool, earlier: Earlier | None = None
) -> tuple[np.ndarray, Counter[str]]:
    """Which rows are data, and a tally of the rest. Totals and footers can only end a file's last part."""
    empty = _empty_rows(frame)
    keep, skipped = np.ones(frame.height, bool), Counter({EMPTY_LINE: len(empty)})
    keep[empty] = False
    named = list(itertools.islice((place for place in reversed(range(len(headers))) if headers[place].strip()), 2))
    if len(named) > 1 and (cells := frame.to_series(named[0])).dtype == pl.String:
        for row in (cells == headers[named[0]]).arg_true():
            if [str(cell or "").lstrip("\ufeff") for cell in frame.row(row)] == headers:
                keep[row] = False
                skipped[_REPEATED_HEADER] += 1
    body = frame if keep.all() else frame.filter(keep)
    found = _subtotals(body, earlier)
    subtotals = np.flatnonzero(keep)[found] if len(found) else found
    if is_last:
        _drop_trailers(frame, keep, skipped, earlier)
    if keep[subtotals].any():
        skipped[_SUBTOTAL], keep[subtotals] = int(keep[subtotals].sum()), False
        if is_last:  # a grand total stands out only without them
            _drop_trailers(frame, keep, skipped, earlier)
    if earlier:
        earlier.latest = body
    return keep, skipped


def _subtotals(body: pl.DataFrame, earlier: Earlier | None) -> np.ndarray:
    if not may_have_subtotals(body):
        return np.zeros(0, np.int64)
    if earlier is None or earlier.previous is None:
        return find_subtotals(body, starts_file=True)
    found = find_subtotals(pl.concat([earlier.previous, body], how="vertical_relaxed"), earlier.n_parts == 1)
    return found[found >= earlier.previous.height] - earlier.previous.height


def _drop_trailers(frame: pl.DataFrame, keep: np.ndarray, skipped: Counter[str], earlier: Earlier | None) -> None:
    rows = np.flatnonzero(keep)
    for end in range(len(rows) - 1, max(0, len(rows) - 1 - _TRAILER_ROWS), -1):
        if not (what := _trailer(frame, rows[:end], int(rows[end]), earlier)):
            break
        keep[rows[end]] = False
        skipped[what] += 1


def announce(origin: Origin, notes: list[str], skipped: Counter[str]) -> None:
    """Tell the listener what was left out, unless an earlier pass over the file has."""
    if origin.notes is None:
        for what, number in (+skipped).items():
            is_counted = what in (EMPTY_LINE, _REPEATED_HEADER, _SUBTOTAL)
            notes = [*notes, f"skipped {counted(number, what) if is_counted else what}"]
        origin.notes = notes
        for note in notes:
            progress.listener().note(f"{origin.name}: {note}")


def _empty_rows(frame: pl.DataFrame) -> np.ndarray:
    if any(cells.dtype.is_numeric() and not cells.has_nulls() for cells in frame.iter_columns()):
        return np.zeros(0, np.int64)
    # Each column narrows the candidates, so a clean table is cleared by its first.
    empty = np.arange(frame.height)
    for cells in frame.iter_columns():
        if not len(empty := empty[_is_empty(cells if len(empty) == frame.height else cells.gather(empty))]):
            break
    return empty


def _is_empty(cells: pl.Series) -> np.ndarray:
    empty = cells.str.strip_chars().eq("").fill_null(True) if cells.dtype == pl.String else cells.is_null()
    return empty.to_numpy()


def _trailer(frame: pl.DataFrame, above: np.ndarray, row: int, earlier: Earlier | None) -> str:
    """A description of the row if it is totals or a footer; else nothing."""
    cells = {place: str(cell) for place, cell in enumerate(frame.row(row)) if cell is not None and str(cell).strip()}
    if not cells:
        return ""
    (place, label), *rest = cells.items()
    says_total = bool(_TOTAL.fullmatch(fold(label)))
    is_alone = not rest and place == 0
    has_words = not all(looks_like_value(cell) for _, cell in rest)
    if not (says_total or is_alone or (place > 0 and not has_words)):
        return ""
    recent = frame[above[-_ROWS_TO_COMPARE:]]
    neighbours = [str(cell) for cell in recent.to_series(place).drop_nulls()]
    shapes = set(map(_shape, neighbours))
    has_digits = bool(shapes) and all("9" in shape for shape in shapes)
    leaves_gap = any(not recent.to_series(other).has_nulls() for other in range(frame.width) if other not in cells)
    sum_ratio = functools.partial(_sum_ratio, frame, above, row, earlier)
    if says_total and label not in neighbours:
        # Total also sells fuel: in a column of names, that or a full row must show that it is a sum.
        is_plain = leaves_gap and (not rest or fold(label) != "total")
        is_sum = has_digits or (not has_words and (is_plain or any(sum_ratio(other) > 0.999 for other, _ in rest)))
        return f"the totals row ({quoted(label)})" if is_sum else ""
    if is_alone:
        is_prose = bool(re.search(r"[^\W\d]{2} |\s[^\W\d]{2}|^\W+$", label.strip())) and fold(label) not in NO_VALUE
        is_footer = is_prose and _shape(label) not in shapes and (has_digits or leaves_gap)
        return f"the footer {quoted(label)}" if is_footer else ""
    is_sum = leaves_gap and not has_words and len(above) > 2 and looks_like_value(label)
    return "the totals row" if is_sum and all(abs(sum_ratio(p) - 1) < 1e-6 for p in cells) else ""


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell.strip()))


def _sum_ratio(frame: pl.DataFrame, above: np.ndarray, row: int, earlier: Earlier | None, place: int) -> float:
    """A cell over the sum of those above it, by whichever decimal mark brings that nearer to 1; else 0."""
    numbers = addends(frame.to_series(place))
    totals, counts = numbers[:, above].sum(axis=1), np.count_nonzero(numbers[:, above], axis=1)
    for part in map(addends, earlier.cells(place) if earlier else ()):
        totals, counts = totals + part.sum(axis=1), counts + np.count_nonzero(part, axis=1)
    is_sum = (counts > 1) & (totals != 0)
    return float(min(numbers[is_sum, row] / totals[is_sum], key=lambda ratio: abs(ratio - 1), default=0))
