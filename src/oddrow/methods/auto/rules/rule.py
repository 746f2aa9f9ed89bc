"""What every rule is, and the parts that rules share: arithmetic on a row, a look-up, and a curve of surprise.

A rule's *surprise* is in nats: minus the log of the share of training rows that are as far off, plus a bonus for lying
clear of the rows that follow the rule. It is negative for a cell that is too low, and NaN where the rule says nothing.
"""

import abc
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oddrow.errors import OddrowError

ADD, MULTIPLY, DIVIDE = range(3)


@dataclass(frozen=True)
class Step:
    """Adds ``offset + factor * cell`` to a running result, or multiplies or divides the result by it."""

    TAG = "rule-step/1"

    operation: int
    column: int
    offset: float = 0.0
    factor: float = 1.0
    if_empty: float = math.nan  # 0 where a blank means none, as with a discount


Chain = tuple[Step, ...]


def evaluate(xp: Any, steps: Chain, values: Any) -> Any:
    """Each row's result, starting from 0."""
    result = xp.zeros_like(values[:, 0])
    for step in steps:
        cells = values[:, step.column]
        term = step.offset + step.factor * xp.where(xp.isnan(cells), step.if_empty, cells)
        result = (
            result + term if step.operation == ADD else result * term if step.operation == MULTIPLY else result / term
        )
    return result


def look_up(xp: Any, keys: np.ndarray, table: np.ndarray, cells: Any, otherwise: float = math.nan) -> Any:
    """The entry of ``table`` for each cell that is one of the ascending ``keys``."""
    known, entries = xp.asarray(np.append(keys, math.inf)), xp.asarray(np.append(table, otherwise))
    places = xp.searchsorted(known, xp.where(xp.isfinite(cells), cells, math.inf))
    return xp.where(xp.take(known, places) == cells, xp.take(entries, places), otherwise)


@dataclass(frozen=True, eq=False)
class Curve:
    """Turns a deviation into a surprise, along straight lines between these points. It is level beyond the ends."""

    TAG = "rule-curve/1"

    deviations: np.ndarray
    surprises: np.ndarray

    def at(self, xp: Any, deviations: Any) -> Any:
        knots, heights = xp.asarray(self.deviations), xp.asarray(self.surprises)
        inside = xp.clip(deviations, float(self.deviations[0]), float(self.deviations[-1]))
        right = xp.clip(xp.searchsorted(knots, inside), 1, len(self.deviations) - 1)
        x0, x1, y0, y1 = (xp.take(points, at) for points in (knots, heights) for at in (right - 1, right))
        return y0 + (y1 - y0) * ((inside - x0) / (x1 - x0))

    def check(self) -> None:
        require(len(self.deviations) > 2 and is_table(self.deviations, self.surprises))
        require(bool(np.isfinite(self.surprises).all()))


FLAT = Curve(np.array([-1.0, 0.0, 1.0]), np.zeros(3))  # until a rule has its own


@dataclass(frozen=True, eq=False, kw_only=True)
class Rule(abc.ABC):
    target: int  # the column that a break is blamed on
    steps: Chain = ()  # what the target is held against
    group: int = -1  # the column whose value chooses the row's peers; without one, all rows have the key 0
    keys: np.ndarray = field(default_factory=lambda: np.zeros(1))  # that column's known values, ascending
    holds: float = 1.0  # the share of training rows that follow it
    repeats: int = -1  # a column that, wherever the rule applies, only repeats the rule's other columns

    @abc.abstractmethod
    def surprise(self, xp: Any, values: Any) -> Any:
        """For each row, written plainly in the Array API namespace ``xp``."""

    @property
    def columns(self) -> list[int]:
        return [self.target, *(step.column for step in self.steps), *([self.group] if self.group >= 0 else [])]

    def of_group(self, xp: Any, table: np.ndarray, values: Any, otherwise: float = math.nan) -> Any:
        """Each row's entry in a table that has one for each key."""
        if self.group < 0:
            return xp.full_like(values[:, 0], table.item(0) if len(table) else otherwise)
        return look_up(xp, self.keys, table, values[:, self.group], otherwise)

    def check(self) -> None:
        require(is_table(self.keys) and min(self.columns) >= 0 and self.group >= -1 and 0 <= self.holds <= 1)
        require(self.repeats in (-1, *self.columns) and all(ADD <= step.operation <= DIVIDE for step in self.steps))


def is_table(keys: np.ndarray, *entries: np.ndarray) -> bool:
    """Whether the keys are finite and ascending, and each array has one entry for each."""
    are_alike = all((array.dtype, array.shape) == (np.float64, (keys.size,)) for array in (keys, *entries))
    return are_alike and bool(np.isfinite(keys).all() and (keys[1:] > keys[:-1]).all())


def require(condition: bool) -> None:
    if not condition:
        raise OddrowError("a rule of the default method is malformed")
