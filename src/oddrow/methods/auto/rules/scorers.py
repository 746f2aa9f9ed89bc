"""The four kinds of rule, each with its plain scorer. ``compiled`` gives the same surprises quickly."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddrow.methods.auto.rules.rule import Curve, Rule, evaluate, is_table, look_up, require

ANY_RATE, EXEMPT = math.inf, math.nan


@dataclass(frozen=True, eq=False, kw_only=True)
class Formula(Rule):
    """The target is the steps' result times a rate, but for rounding: ``gross = net + tax``, ``tax = net x 0.2``."""

    TAG = "formula/1"

    rates: np.ndarray  # a row may have any of these
    own_rates: np.ndarray  # unless its group has one of its own, or is EXEMPT
    rate_if_empty: float  # the same for rows without a group
    slack: float  # for rounding, in the target's units
    relative_slack: float
    curve: Curve

    def rate(self, xp: Any, values: Any, base: Any) -> Any:
        cells, nearest = values[:, self.target], xp.full_like(base, float(self.rates[0]))
        for rate in self.rates[1:].tolist():
            nearest = xp.where(xp.abs(cells - base * rate) < xp.abs(cells - base * nearest), rate, nearest)
        if self.group < 0:
            return nearest
        own = self.of_group(xp, self.own_rates, values, ANY_RATE)
        own = xp.where(xp.isnan(values[:, self.group]), self.rate_if_empty, own)
        return xp.where(own == ANY_RATE, nearest, own)

    def deviation(self, xp: Any, values: Any) -> Any:
        """From -1 to 1: the difference that rounding does not explain, as a share of both sides together."""
        cells, base = values[:, self.target], evaluate(xp, self.steps, values)
        expected = base * self.rate(xp, values, base)
        size = xp.abs(cells) + xp.abs(expected)
        beyond = xp.abs(cells - expected) - self.slack - self.relative_slack * size
        return xp.where(beyond <= 0, 0.0, xp.sign(cells - expected) * beyond / size)

    def surprise(self, xp: Any, values: Any) -> Any:
        return self.curve.at(xp, self.deviation(xp, values))

    def check(self) -> None:
        super().check()
        require(len(self.rates) > 0 and is_table(self.rates) and is_table(self.keys, self.own_rates))


@dataclass(frozen=True, eq=False, kw_only=True)
class Peers(Rule):
    """The target, or its ratio to or difference from the steps' result, is near that of its group's other rows."""

    TAG = "peers/1"

    is_ratio: bool  # the level is then the log of a size
    sign: float = 0.0  # of most such ratios. One of the other sign is a refund, which may be partial but not too large
    centres: np.ndarray
    above: np.ndarray  # each group's spread on that side of its centre
    below: np.ndarray
    slack: float
    curve: Curve
    of_zero: float = math.nan  # the surprise of a target of 0, which has no log

    def deviation(self, xp: Any, values: Any) -> Any:
        """In the group's spreads."""
        offset = level(xp, self, values) - self.of_group(xp, self.centres, values)
        beyond = xp.abs(offset) - (self.slack / xp.abs(values[:, self.target]) if self.is_ratio else self.slack)
        if self.is_ratio and self.steps:  # of two equally unusual unit prices, the one that is farther off matters more
            beyond = beyond * xp.sqrt(1 + xp.abs(offset))
        above, below = self.of_group(xp, self.above, values), self.of_group(xp, self.below, values)
        is_partial = (offset < 0) & (compared(xp, self, values) * self.sign < 0)
        return xp.where((beyond <= 0) | is_partial, 0.0, beyond / xp.where(offset > 0, above, -below))

    def surprise(self, xp: Any, values: Any) -> Any:
        surprise = self.curve.at(xp, self.deviation(xp, values))
        if not self.is_ratio:
            return surprise
        is_zero = (values[:, self.target] == 0) & ~xp.isnan(self.of_group(xp, self.centres, values))
        if self.steps:
            is_zero = is_zero & (xp.abs(evaluate(xp, self.steps, values)) > 0)
        return xp.where(is_zero, self.of_zero, surprise)

    def check(self) -> None:
        super().check()
        require(is_table(self.keys, self.centres, self.above, self.below) and bool(np.isfinite(self.centres).all()))
        require(bool((self.above > 0).all() and (self.below > 0).all()))


def compared(xp: Any, rule: Any, values: Any) -> Any:
    """The target, or its ratio or difference. ``rule`` has a target, steps and ``is_ratio``."""
    if not rule.steps:
        return values[:, rule.target]
    base = evaluate(xp, rule.steps, values)
    return values[:, rule.target] / base if rule.is_ratio else values[:, rule.target] - base


def level(xp: Any, rule: Any, values: Any) -> Any:
    """The same on the scale of the centres; NaN where there is none."""
    found = compared(xp, rule, values)
    found = xp.log(xp.abs(found)) if rule.is_ratio else found
    return xp.where(xp.isfinite(found), found, math.nan)


@dataclass(frozen=True, eq=False, kw_only=True)
class Order(Rule):
    """The target is a time that does not come before the steps' result."""

    TAG = "order/1"

    slack: float  # a date stands for its whole day
    of_break: float

    def surprise(self, xp: Any, values: Any) -> Any:
        gap = values[:, self.target] - evaluate(xp, self.steps, values)
        return xp.where(xp.isnan(gap), gap, -self.of_break * xp.astype(gap < -self.slack, xp.float64))


@dataclass(frozen=True, eq=False, kw_only=True)
class Match(Rule):
    """The target is the same throughout each group: a town for a postcode, or one shape for all codes."""

    TAG = "match/1"

    usual: np.ndarray  # each group's commonest value
    of_new: np.ndarray  # the surprise of a value that the group had at most once
    others: np.ndarray  # the values that some group had more often, besides its usual one
    pairs: np.ndarray  # those, as the group's place times len(others) plus the value's
    of_pairs: np.ndarray

    def surprise(self, xp: Any, values: Any) -> Any:
        cells, usual = values[:, self.target], self.of_group(xp, self.usual, values)
        group = self.of_group(xp, np.arange(len(self.keys), dtype=float), values)
        other = look_up(xp, self.others, np.arange(len(self.others), dtype=float), cells)
        known = look_up(xp, self.pairs, self.of_pairs, group * len(self.others) + other)
        surprise = xp.where(xp.isnan(known), self.of_group(xp, self.of_new, values), known)
        return xp.where(xp.isnan(cells), cells, xp.where(cells == usual, 0.0, surprise))

    def check(self) -> None:
        super().check()
        require(is_table(self.keys, self.usual, self.of_new) and is_table(self.pairs, self.of_pairs))
        require(is_table(self.others) and bool(np.isfinite(self.of_new).all()))
