"""Finds the pairs of times that come in one order, or a steady gap apart."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from oddrow.methods.auto.rules.comparisons import Comparison
from oddrow.methods.auto.rules.rule import ADD, Step
from oddrow.methods.auto.rules.scorers import Order
from oddrow.methods.auto.rules.surprise import CLEAR_BONUS, FEW_MISTAKES, of_plain_break

_DAY = 86_400
_MOST_TIMES, _SEARCH_ROWS, _FEWEST_ROWS = 16, 2048, 12
_MOST_BREAKS = 0.05
_LEAST_BY_CHANCE = 0.1  # of the rows would be out of order if shuffled; a birth before a purchase is no finding
_STEADY = 0.5  # a gap's spread, beside what it would be if shuffled


class _Pair(NamedTuple):
    spread: float
    earlier: int
    later: int
    is_ordered: bool
    is_steady: bool


def clock_unit(cells: np.ndarray) -> float:
    """A day for dates, and otherwise a second."""
    return 1.0 if (cells[:_SEARCH_ROWS] % _DAY > 0).any() else _DAY


def find_times(sample: np.ndarray, times: Sequence[int]) -> tuple[list[Order], list[Comparison]]:
    """The orders and the gaps, closest first, without those that follow from closer ones."""
    pairs = (_pair(sample[:_SEARCH_ROWS], *both) for both in combinations(times[:_MOST_TIMES], 2))
    orders, gaps = [], []
    after, linked = {time: {time} for time in times}, {time: {time} for time in times}
    for spread, earlier, later, is_ordered, is_steady in sorted(filter(None, pairs)):
        steps = (Step(ADD, earlier),)
        if is_ordered and later not in after[earlier]:
            after = {time: known | after[later] if earlier in known else known for time, known in after.items()}
            if not spread:  # they move as one, so an order with either does for both
                after = {time: known | after[earlier] if later in known else known for time, known in after.items()}
            gap, slack = sample[:, later] - sample[:, earlier], _slack(sample, earlier, later)
            n_breaks, n_rows = int((gap < -slack).sum()), int((gap == gap).sum())
            of_break = of_plain_break(max(n_breaks, 1) / n_rows, (n_breaks - FEW_MISTAKES) / n_rows, CLEAR_BONUS)
            orders.append(
                Order(target=later, steps=steps, holds=1 - n_breaks / n_rows, slack=slack, of_break=float(of_break))
            )
        if is_steady and later not in linked[earlier]:
            linked |= dict.fromkeys(both := linked[earlier] | linked[later], both)
            gaps.append(Comparison(later, steps, False, is_gap=True))
    return orders, gaps


def _slack(sample: np.ndarray, earlier: int, later: int) -> float:
    return _DAY - 1.0 if clock_unit(sample[:, later]) > clock_unit(sample[:, earlier]) else 0.0


def _pair(sample: np.ndarray, one: int, other: int) -> _Pair | None:
    both = sample[:, [one, other]]
    both = both[(both == both).all(axis=1)]
    if len(both) < _FEWEST_ROWS:
        return None
    if np.count_nonzero(both[:, 1] < both[:, 0] - _slack(sample, one, other)) > np.count_nonzero(
        both[:, 0] < both[:, 1] - _slack(sample, other, one)
    ):
        one, other, both = other, one, both[:, ::-1]
    gaps, slack = np.array([both[:, 1] - both[:, 0], both[:, 1] - np.roll(both[:, 0], 1)]), _slack(sample, one, other)
    n_breaks, by_chance = (gaps < -slack).sum(axis=1)
    spread, shuffled = np.diff(np.quantile(gaps, [0.1, 0.9], axis=1), axis=0)[0]
    is_ordered = n_breaks <= max(FEW_MISTAKES, _MOST_BREAKS * len(both)) and by_chance >= max(
        _LEAST_BY_CHANCE * len(both), 3 * (n_breaks + 2)
    )
    return _Pair(spread, one, other, is_ordered, spread < _STEADY * shuffled)
