"""The rules as a component of the default method. A row's measure is the surprise of the worst rule that it breaks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from oddrow.columns.layout import Layout
from oddrow.methods.auto.component import Block, Component, are_vectors
from oddrow.methods.auto.features import Features
from oddrow.methods.auto.rules.compiled import Program, compile_rules
from oddrow.methods.auto.rules.rule import Rule, require
from oddrow.methods.auto.rules.scorers import Formula, Match, Order, Peers
from oddrow.methods.auto.rules.statements import describe, explain
from oddrow.methods.auto.steering import Steering
from oddrow.reasons.record import Reason
from oddrow.reasons.rows import Rows

FLAGGED = 9.0  # nats: one row in 8,000, or a plain break of a rule that holds in 49 rows of 50
_ORDINARY = 4.0  # as far off as one honest row in 50; it scores what the median row does


@dataclass(frozen=True, eq=False, kw_only=True)
class BrokenRules(Component):
    """It has one term for each rule."""

    TAG = "rules/1"

    rules: tuple[Formula | Peers | Order | Match, ...]
    if_high: np.ndarray  # how much each rule counts when its target is too high, or has no side
    if_low: np.ndarray
    residual_nats: float = 2.0  # to a unit of residual: the honest rows then end near 2, as in standard deviations

    @classmethod
    def of(cls, rules: Sequence[Any], steering: Steering, flag_score: float) -> Self:
        """``flag_score`` is the score of a row that is just surprising enough to be flagged."""
        weights, sides = (part[[rule.target for rule in rules]] for part in steering)
        sides = sides * [not isinstance(rule, Match) for rule in rules]
        return cls(
            rules=tuple(rules),
            if_high=weights * (sides >= 0),
            if_low=weights * (sides <= 0),
            centre=_ORDINARY,
            spread=(FLAGGED - _ORDINARY) / flag_score,
        )

    @cached_property
    def used_columns(self) -> set[int]:
        return {column for rule in self.rules for column in rule.columns}

    def describe(self, layout: Layout) -> list[str]:
        """One line for each fact."""
        return describe(self.rules, layout)

    def measure(self, block: Block) -> np.ndarray:
        return np.fmax.reduce(self._weighted(block.values), axis=0, initial=0.0)

    def terms(self, block: Block) -> np.ndarray:
        surprises = np.nan_to_num(self._weighted(block.values).T)
        is_worst = np.arange(len(self.rules)) == surprises.argmax(axis=1, keepdims=True)
        return is_worst * (surprises - self.centre)

    def columns(self, features: Features) -> np.ndarray:
        return self.residual_columns

    def reason(self, rows: Rows, block: Block, row: int, term: int) -> Reason:
        return explain(self.rules[term], rows, row)

    def reference(self, xp: Any, values: Any, features: Any) -> Any:
        worst = xp.zeros_like(values[:, 0])
        for rule, if_high, if_low in zip(self.rules, self.if_high.tolist(), self.if_low.tolist(), strict=True):
            surprise = rule.surprise(xp, values)
            weighted = xp.where(surprise > 0, if_high * surprise, -if_low * surprise)
            worst = xp.where(weighted > worst, weighted, worst)
        return worst

    def calibrated(self, measured: np.ndarray, typical: Block) -> Self:
        return self

    @cached_property
    def residual_columns(self) -> np.ndarray:
        return np.array([rule.target for rule in self.rules], np.int64)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """How far each row is from each rule, with a sign, as (rows, rules); NaN where a rule does not apply."""
        return self._program.surprises(values).T / self.residual_nats

    def reference_residuals(self, xp: Any, values: Any) -> Any:
        return xp.stack([rule.surprise(xp, values) for rule in self.rules], axis=1) / self.residual_nats

    @cached_property
    def repeated_columns(self) -> np.ndarray:
        """Those that a rule works out from the row's other cells. One may be listed twice."""
        return np.array([rule.repeats for rule in self._repeating], np.int64)

    def repeated(self, values: np.ndarray) -> np.ndarray:
        """Whether each of those cells is left to its rule, as (``repeated_columns``, rows)."""
        return ~np.isnan(self._repeating_program.surprises(values))

    def reference_repeated(self, xp: Any, values: Any) -> list[Any]:
        return [~xp.isnan(rule.surprise(xp, values)) for rule in self._repeating]

    def check(self) -> None:
        super().check()
        require(len(self.rules) > 0 and are_vectors(len(self.rules), np.float64, self.if_high, self.if_low))

    def fits(self, features: Features) -> bool:
        return max(self.used_columns) < features.n_columns

    def _weighted(self, values: np.ndarray) -> np.ndarray:
        surprises = self._program.surprises(values)
        if self._is_steered:
            return np.maximum(surprises * self.if_high[:, None], surprises * -self.if_low[:, None])
        return np.abs(surprises, out=surprises)

    @cached_property
    def _is_steered(self) -> bool:
        return bool((self.if_high != 1).any() or (self.if_low != 1).any())

    @cached_property
    def _program(self) -> Program:
        return compile_rules(self.rules)

    @cached_property
    def _repeating(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.repeats >= 0]

    @cached_property
    def _repeating_program(self) -> Program:
        return compile_rules(self._repeating)
