"""Columns that compare a row with the earlier rows of its entity, such as its card.

Rows are taken in time order, and in the table's order where times are equal. A row with no entity or no time has no
history and is not part of anyone's. Where there is too little history, a column is NaN.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from oddrow.errors import OddrowError
from oddrow.runtime.jit import kernel

_WINDOWS = {"hour": 3600, "day": 86_400}
_LONGEST_GAP = 2 * max(_WINDOWS.values())
_FEWEST_EARLIER = 3  # the mean of fewer rows is mostly the noise of one
_MOST_COLUMNS = 3  # of numbers, and of categories
_PLANNING_ROWS = 50_000

Measure = Literal["gap", "hour", "day", "ratio", "difference", "first"]


@dataclass(frozen=True)
class HistoryPlan:
    """What each derived column measures, and on which column of the values."""

    TAG = "history-plan/1"

    entity: str
    measures: tuple[Measure, ...]
    sources: tuple[int, ...]
    names: tuple[str, ...]
    fewest_earlier: int  # rows before an entity has a usual value

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        return tuple("surprise" if measure == "first" else "history" for measure in self.measures)

    def check(self) -> None:
        if not len(self.measures) == len(self.sources) == len(self.names) or min(self.sources, default=0) < 0:
            raise OddrowError("the history columns are malformed")
        if not 0 < self.fewest_earlier < 2**31:
            raise OddrowError("the history asks for an impossible number of earlier rows")


def plan_history(
    values: np.ndarray, kinds: Sequence[str], names: Sequence[str], entity: str, time: str, entities: np.ndarray
) -> HistoryPlan:
    """Choose the derived columns: timing, and the numbers and categories in which entities are most steady."""
    clock = list(names).index(time)
    columns: list[tuple[Measure, int, str]] = [
        ("gap", clock, f"log time since the previous row for {entity}"),
        ("hour", clock, f"rows for {entity} within the hour"),
        ("day", clock, f"rows for {entity} within the day"),
    ]
    times = values[:_PLANNING_ROWS, clock]
    if not (times[np.isfinite(times)] % _WINDOWS["day"]).any():  # dates alone cannot time a burst
        del columns[:2]
    rows = np.flatnonzero((entities >= 0) & (entities % -(-len(values) // _PLANNING_ROWS) == 0))[: 4 * _PLANNING_ROWS]
    rows = rows[np.argsort(entities[rows], kind="stable")]
    same_entity = entities[rows[1:]] == entities[rows[:-1]]
    for wanted in (("number",), ("category", "boolean")):
        candidates = [column for column, kind in enumerate(kinds) if kind in wanted]
        changes = {
            column: _changeability(values[rows, column], same_entity, "number" in wanted) for column in candidates
        }
        for column in sorted(filter(lambda c: changes[c] < np.inf, changes), key=changes.__getitem__)[:_MOST_COLUMNS]:
            if "number" not in wanted:
                columns.append(("first", column, f"{names[column]} new for {entity}"))
            elif np.mean(values[rows, column] <= 0) < 0.1:
                columns.append(("ratio", column, f"log {names[column]} against the usual for {entity}"))
            else:
                columns.append(("difference", column, f"{names[column]} against the usual for {entity}"))
    measures, sources, titles = zip(*columns, strict=True)
    return HistoryPlan(entity, measures, sources, titles, _FEWEST_EARLIER)


def _changeability(cells: np.ndarray, same_entity: np.ndarray, is_number: bool) -> float:
    """How much a column changes between an entity's rows, as a share of how much it does between any two rows."""
    filled = np.isfinite(cells)
    distinct, codes, counts = np.unique(cells[filled], return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        return np.inf
    ranks = np.full(len(cells), np.nan)
    ranks[filled] = (np.cumsum(counts) - counts / 2)[codes]
    steps = np.diff(ranks)[same_entity & filled[1:] & filled[:-1]]
    if not len(steps):
        return np.inf
    if is_number:
        return float(np.square(steps).mean() / (2 * ranks[filled].var()))
    return float(np.mean(steps != 0) / (1 - np.square(counts / counts.sum()).sum()))


class _Timeline(NamedTuple):
    rows: np.ndarray  # by entity, then by time
    earlier: np.ndarray  # how many rows of its entity come before each
    gaps: np.ndarray  # seconds since the row before; NaN for an entity's first


def history_values(plan: HistoryPlan, values: np.ndarray, entities: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The plan's columns for each row. ``entities`` are integers, negative where missing; ``times`` are seconds."""
    derived = np.full((len(values), len(plan.names)), np.nan, order="F")
    line = _timeline(entities, times)
    for index, (measure, source) in enumerate(zip(plan.measures, plan.sources, strict=True)):
        if measure == "gap":
            result = np.log1p(line.gaps)
        elif measure in _WINDOWS:
            result = _recent_counts(line, _WINDOWS[measure])
        elif measure == "first":
            result = _firsts(line, values[line.rows, source])
        else:
            result = values[line.rows, source].astype(np.float64, copy=False)
            if measure == "ratio":
                result = np.log(np.where(result > 0, result, np.nan))
            _subtract_earlier_means(line.earlier, plan.fewest_earlier, result)
        derived[line.rows, index] = result
    return derived


def _timeline(entities: np.ndarray, times: np.ndarray) -> _Timeline:
    rows = np.flatnonzero((entities >= 0) & np.isfinite(times))
    rows = rows[np.lexsort((times[rows], entities[rows]))]
    places = np.arange(len(rows))
    is_first = np.diff(entities[rows], prepend=-1) != 0
    gaps = np.where(is_first, np.nan, np.diff(times[rows], prepend=0))
    return _Timeline(rows, places - np.maximum.accumulate(places * is_first), gaps)


def _recent_counts(line: _Timeline, window: int) -> np.ndarray:
    # On a clock that skips most of each long gap, and jumps between entities, one search serves all of them.
    clock = np.cumsum(np.rint(np.fmin(line.gaps, _LONGEST_GAP) * 1000).astype(np.int64))
    return np.arange(len(clock)) - np.searchsorted(clock, clock - window * 1000, "right")


def _firsts(line: _Timeline, codes: np.ndarray) -> np.ndarray:
    """0 for a category that the entity has had; for a new one, minus the log of how often its rows brought one."""
    owners = np.cumsum(line.earlier == 0)
    order = np.lexsort((owners, codes))
    is_new = np.ones(len(codes), bool)
    is_new[order[1:]] = (np.diff(codes[order]) != 0) | (np.diff(owners[order]) != 0)
    is_new &= ~np.isnan(codes)
    seen = np.cumsum(is_new) - is_new
    distinct = seen - seen[np.arange(len(codes)) - line.earlier]
    return is_new * np.log(np.maximum(line.earlier, 1) / np.maximum(distinct, 1)) * (distinct > 0)


@kernel
def _subtract_earlier_means(earlier: np.ndarray, fewest: int, cells: np.ndarray) -> None:
    mean, count = 0.0, 0
    for row in range(len(cells)):
        if earlier[row] == 0:
            mean, count = 0.0, 0
        if abs(cells[row]) == np.inf:  # unreadable, so no part of what is usual
            cells[row] = np.nan
        elif cells[row] == cells[row]:
            offset = min(max(cells[row] - mean, -1e300), 1e300)
            cells[row] = offset if count >= fewest else np.nan
            count += 1
            mean += offset / count
