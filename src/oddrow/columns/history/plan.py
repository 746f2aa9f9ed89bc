"""Chooses the columns that compare a row with the earlier rows of its entity."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from oddrow.columns.history.timeline import timeline
from oddrow.errors import OddrowError

_FEWEST_EARLIER = 3  # the mean of fewer rows is mostly the noise of one
_MOST_KEPT = 1000  # of an entity's times and categories: far past any burst, and 4 KB a list
_MOST_COLUMNS = 3  # of numbers, and of categories; more would outvote the row's own cells
_PLANNING_ROWS = 50_000  # enough to rank a few columns by steadiness
_DAY_SECONDS = 86_400

Measure = Literal["gap", "hour", "day", "ratio", "difference", "first"]
MEASURES = get_args(Measure)


@dataclass(frozen=True)
class HistoryPlan:
    """What each derived column measures, and on which column of the values."""

    TAG = "history-plan/1"

    entity: str
    measures: tuple[Measure, ...]
    sources: tuple[int, ...]
    names: tuple[str, ...]
    fewest_earlier: int  # rows before an entity has a usual value
    most_kept: int = 2**31  # a count within a window stops here, and so does remembering categories

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        return tuple("surprise" if measure == "first" else "history" for measure in self.measures)

    @cached_property
    def listed(self) -> list[int]:
        """The measures that keep a list in an entity's state."""
        return [index for index, measure in enumerate(self.measures) if measure in ("hour", "day", "first")]

    @cached_property
    def n_lists(self) -> int:
        return len(self.listed)

    @cached_property
    def arguments(self) -> tuple[np.ndarray, np.ndarray, int, int]:
        """The plan as the kernel takes it."""
        measures = np.array(list(map(MEASURES.index, self.measures)), np.int64)
        return measures, np.array(self.sources, np.int64), self.fewest_earlier, self.most_kept

    def check(self) -> None:
        if not len(self.measures) == len(self.sources) == len(self.names) or min(self.sources, default=0) < 0:
            raise OddrowError("the history columns are malformed")
        if not (0 < self.fewest_earlier < 2**31 and 0 < self.most_kept <= 2**31):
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
    # Whole entities, each in time order, so that the table's order plays no part.
    chosen = np.flatnonzero((entities >= 0) & (entities % -(-len(values) // _PLANNING_ROWS) == 0))
    line = timeline(entities[chosen], values[chosen, clock])
    rows = chosen[line.rows[: 4 * _PLANNING_ROWS]]
    if not (line.times % _DAY_SECONDS).any() and len(rows):  # dates alone cannot time a burst
        del columns[:2]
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
    return HistoryPlan(entity, measures, sources, titles, _FEWEST_EARLIER, _MOST_KEPT)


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
