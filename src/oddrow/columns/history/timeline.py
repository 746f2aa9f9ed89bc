"""Puts rows in order by entity, then by time, and in the table's order where times are equal.

Entity ``e`` owns ``rows[starts[e] : starts[e + 1]]``. A row with no entity or no time is left out.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from oddrow.runtime.jit import kernel


class Timeline(NamedTuple):
    rows: np.ndarray
    starts: np.ndarray
    times: np.ndarray  # of ``rows``


def timeline(entities: np.ndarray, times: np.ndarray, n_entities: int = 0) -> Timeline:
    """``entities`` are numbered from 0, and negative where missing."""
    entities, times = np.where(np.isfinite(times), entities, -1).astype(np.int64, copy=False), np.array(times, float)
    counts = np.bincount(entities + 1, minlength=n_entities + 1)
    counts[0] = 0
    starts = np.cumsum(counts)
    line = Timeline(np.empty(starts[-1], np.int64), starts, np.empty(starts[-1]))
    _deal(entities, times, _order(times), starts.copy(), line.rows, line.times)
    return line


def _order(times: np.ndarray) -> np.ndarray:
    if not (np.fmax.accumulate(times) > times).any():  # as most ledgers are
        return np.arange(len(times))
    order = pl.DataFrame({"time": times}).select(pl.arg_sort_by("time", maintain_order=True))  # on all cores
    return order.to_series().to_numpy().astype(np.int64)


@kernel
def _deal(
    entities: np.ndarray, times: np.ndarray, order: np.ndarray, places: np.ndarray, rows: np.ndarray, own: np.ndarray
) -> None:
    for place in range(len(order)):
        row = order[place]
        entity = entities[row]
        if entity >= 0:
            rows[places[entity]], own[places[entity]] = row, times[row]
            places[entity] += 1
