"""Takes entities from one state to the next through their rows. Tables, streams and single records all come here.

An entity's state is a row of ``sums`` and a run of ``lists``. The row holds how many rows the entity has had and the
time of the last, and then two numbers for each measure. Some measures keep a list too, in the order of the measures:

    measure             first number                second          list
    hour, day           the sum of the list         its length      milliseconds between the rows in the window
    ratio, difference   the mean so far             of how many
    first               how many categories so far  its length      their codes, ascending

A row that is older than its entity's state is *late*: it is compared with the state, but has no timing and leaves no
trace. Where there is too little history, a column is NaN.
"""

import math
from typing import NamedTuple

import numpy as np

from oddrow.columns.history.plan import MEASURES, HistoryPlan
from oddrow.columns.history.timeline import Timeline, timeline
from oddrow.runtime.jit import inlined, matrix_kernel
from oddrow.runtime.threads import run_chunks

N_ROWS, LAST_TIME, FIRST_PAIR = range(3)
GAP, HOUR, DAY, RATIO, DIFFERENCE, FIRST = range(len(MEASURES))
HOUR_MS, DAY_MS = 3_600_000, 86_400_000
LARGEST = 1e300  # a difference that can still be added to a mean


class States(NamedTuple):
    """Entity ``e`` has ``sums[e]`` and ``lists[starts[e] : ends[e]]``."""

    sums: np.ndarray
    lists: np.ndarray  # int32
    starts: np.ndarray
    ends: np.ndarray


def state_width(plan: HistoryPlan) -> int:
    return FIRST_PAIR + 2 * len(plan.measures)


def history_values(plan: HistoryPlan, values: np.ndarray, entities: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The plan's columns for each row. ``entities`` are numbered from 0, negative where missing; times are seconds."""
    line = timeline(entities, times)
    nowhere = np.zeros(len(line.starts) - 1, np.int64)
    fresh = States(np.zeros((len(nowhere), state_width(plan))), np.zeros(0, np.int32), nowhere, nowhere)
    return advance(plan, values, line, fresh)[0]


def advance(plan: HistoryPlan, values: np.ndarray, line: Timeline, before: States) -> tuple[np.ndarray, States]:
    """The plan's columns for each row, and the states after the rows. ``before.sums`` becomes the new ``sums``."""
    room = before.ends - before.starts + plan.n_lists * np.diff(line.starts)
    ends = np.cumsum(room)
    after = States(before.sums, np.empty(room.sum(), np.int32), ends - room, ends)
    derived = np.full((len(values), len(plan.measures)), np.nan)
    matrix = values.astype(np.float64, copy=False)

    def run(start: int, stop: int) -> None:
        advance_entities(matrix, *line, *plan.arguments, *before, *after[1:], start, stop, derived)

    run_chunks(run, len(ends), item_ns=10 * len(plan.measures) * max(1, len(line.rows) // max(1, len(ends))))
    return derived, after


@matrix_kernel
def advance_entities(
    values: np.ndarray,
    rows: np.ndarray,
    row_starts: np.ndarray,
    times: np.ndarray,
    measures: np.ndarray,
    sources: np.ndarray,
    fewest_earlier: int,
    most_kept: int,
    all_sums: np.ndarray,
    old_lists: np.ndarray,
    old_starts: np.ndarray,
    old_ends: np.ndarray,
    lists: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    start: int,
    stop: int,
    derived: np.ndarray,
) -> None:
    for entity in range(start, stop):
        first, last, sums = row_starts[entity], row_starts[entity + 1], all_sums[entity]
        own_rows, own_times = rows[first:last], times[first:last]
        n_late = 0
        while sums[N_ROWS] and n_late < len(own_times) and own_times[n_late] < sums[LAST_TIME]:
            n_late += 1
        old, end = old_starts[entity], starts[entity]
        for index in range(len(measures)):
            measure, cells, out = measures[index], values[:, sources[index]], derived[:, index]
            pair = sums[FIRST_PAIR + 2 * index :]
            if measure == GAP:
                for place in range(n_late, len(own_rows)):
                    out[own_rows[place]] = math.log1p(_gap(own_times, place, n_late, sums))
            elif measure in (RATIO, DIFFERENCE):
                _subtract_means(cells, own_rows, n_late, measure == RATIO, fewest_earlier, pair, out)
            else:
                kept = lists[end:]
                for place in range(int(pair[1])):
                    kept[place] = old_lists[old + place]
                old += int(pair[1])
                if measure == FIRST:
                    _find_firsts(cells, own_rows, n_late, sums[N_ROWS], most_kept, pair, kept, out)
                else:
                    window = HOUR_MS if measure == HOUR else DAY_MS
                    _count_recent(own_times, own_rows, n_late, sums, window, most_kept, pair, kept, out)
                end += int(pair[1])
        ends[entity] = end
        if n_late < len(own_rows):
            sums[N_ROWS], sums[LAST_TIME] = sums[N_ROWS] + len(own_rows) - n_late, own_times[-1]


@inlined
def _gap(times: np.ndarray, place: int, n_late: int, sums: np.ndarray) -> float:
    """Seconds since the row before; NaN for an entity's first."""
    return times[place] - (times[place - 1] if place > n_late else sums[LAST_TIME] if sums[N_ROWS] else np.nan)


@inlined
def _count_recent(
    times: np.ndarray,
    rows: np.ndarray,
    n_late: int,
    sums: np.ndarray,
    window: int,
    most_kept: int,
    pair: np.ndarray,
    gaps: np.ndarray,
    out: np.ndarray,
) -> None:
    total, oldest, end = int(pair[0]), 0, int(pair[1])
    for place in range(n_late, len(rows)):
        gap = 1000 * _gap(times, place, n_late, sums)
        gaps[end] = np.rint(gap) if gap < window else window
        total, end = total + gaps[end], end + 1
        while oldest < end and (total >= window or end - oldest > most_kept):
            total, oldest = total - gaps[oldest], oldest + 1
        out[rows[place]] = end - oldest
    for place in range(oldest, end):
        gaps[place - oldest] = gaps[place]
    pair[0], pair[1] = total, end - oldest


@inlined
def _subtract_means(
    cells: np.ndarray, rows: np.ndarray, n_late: int, in_logs: bool, fewest: int, pair: np.ndarray, out: np.ndarray
) -> None:
    mean, count = pair[0], pair[1]
    for place in range(len(rows)):
        cell = cells[rows[place]]
        if math.isfinite(cell) and (cell > 0 or not in_logs):
            offset = min(max((math.log(cell) if in_logs else cell) - mean, -LARGEST), LARGEST)
            out[rows[place]] = offset if count >= fewest else np.nan
            if place >= n_late:
                count += 1
                mean += offset / count
    pair[0], pair[1] = mean, count


@inlined
def _find_firsts(
    cells: np.ndarray,
    rows: np.ndarray,
    n_late: int,
    earlier: float,
    most_kept: int,
    pair: np.ndarray,
    codes: np.ndarray,
    out: np.ndarray,
) -> None:
    """0 for a category that the entity has had; for a new one, minus the log of how often its rows brought one."""
    distinct, length = pair[0], int(pair[1])
    for place in range(len(rows)):
        cell = cells[rows[place]]
        code, low, high = np.float32(cell + 0.0).view(np.int32), 0, length
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if codes[middle] < code else (low, middle)
        is_new = math.isfinite(cell) and (low == length or codes[low] != code)
        out[rows[place]] = math.log(earlier / distinct) if is_new and distinct else 0.0
        if place >= n_late:
            earlier, distinct = earlier + 1, distinct + is_new
            if is_new and length < most_kept:
                for moved in range(length, low, -1):
                    codes[moved] = codes[moved - 1]
                codes[low], length = code, length + 1
    pair[0], pair[1] = distinct, length
