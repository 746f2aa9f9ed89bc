"""Finds the sums, products and rates that hold but for rounding, each fact once."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from oddrow.methods.auto.rules.formulas.calculations import MOST_RATE_STEPS, Relations, search
from oddrow.methods.auto.rules.formulas.linear import weighted_sum
from oddrow.methods.auto.rules.formulas.verification import FEWEST_ROWS, fit_formula, rounding_unit
from oddrow.methods.auto.rules.groups import Grouping
from oddrow.methods.auto.rules.rule import ADD, DIVIDE, Chain, Step
from oddrow.methods.auto.rules.scorers import Formula
from oddrow.methods.auto.rules.surprise import FEW_MISTAKES, MISTAKES

_SEARCH_ROWS, _POOL_ROWS = 64, 1024
_TRIAL_ROWS = 4096  # choose between calculations; the winner is then fitted to the whole sample
_MOSTLY = 0.7  # a formula that applies to fewer of its target's rows cannot stand in for that column


class FormulaFinder:
    """Takes the targets from the largest down, and never builds one from a column that was built from it."""

    def __init__(self, sample: np.ndarray, relations: Relations, groupings: Sequence[Grouping]) -> None:
        self._sample, self._numbers, self._groupings = sample, relations.columns.tolist(), groupings
        self._pool, self._trial = sample[:_POOL_ROWS], sample[:_TRIAL_ROWS]
        self._n_empty = np.isnan(self._pool).sum(axis=0)
        self._targets, self._sizes = relations.targets(), relations.sizes
        self.formulas: list[Formula] = []
        self.near_misses: dict[tuple[int, bool], Chain] = {}  # for peers to try, by the target and whether as a ratio

    def find(self) -> list[Formula]:
        # A total is the larger of its columns, and a rate gives the smaller.
        for any_rate, targets in ((False, list(self._targets)), (True, list(reversed(self._targets)))):
            for target in [target for target in targets if not self._settle(target, any_rate, may_divide=False)]:
                self._settle(target, any_rate)
        return self.formulas

    def _settle(self, target: int, any_rate: bool, may_divide: bool = True) -> bool:
        """Add formulas until the target is derived. False if one has to wait, because a product would read better."""
        while all(target != formula.repeats for formula in self.formulas):
            if not (formula := self._best(target, any_rate, self._pool)):
                break
            if not may_divide and any(step.operation == DIVIDE for step in formula.steps):
                return False
            self.formulas.append(self._with_repeat(self._refitted(self._completed(formula, any_rate), any_rate)))
        return True

    def _best(self, target: int, any_rate: bool, *pools: np.ndarray) -> Formula | None:
        rows = np.vstack([self._telling(pool, target, _SEARCH_ROWS // len(pools)) for pool in pools])
        if len(rows) < FEWEST_ROWS:
            return None
        unit, derived = rounding_unit(self._pool[:, target]), self.built_from(target)
        allowed = [column for column in self._numbers if column not in derived]
        chains = list(map(self._in_reading_order, search(rows, target, self._targets[target], allowed, unit, any_rate)))
        best = None
        for chain in chains:
            formula = fit_formula(self._trial, rows, target, chain, unit, self._groupings, any_rate)
            if formula and (not best or self._is_better(formula, best)):
                best = formula
        operands = [column for column in self._targets[target] if column not in derived]
        is_settled = any_rate or (best and best.holds > 1 - MISTAKES)
        terms = None if is_settled else weighted_sum(rows, target, operands, unit)
        if terms and (len(terms) > 1 or terms[0].offset):  # a plain rate may have others beside it, so it waits
            formula = fit_formula(self._trial, rows, target, terms, unit, self._groupings, any_rate)
            # Free weights and exceptions together could fit nearly anything.
            is_whole = formula and (
                (formula.group < 0 and len(formula.rates) == 1) or all(abs(term.factor) == 1 for term in terms)
            )
            best = formula if formula and is_whole and (not best or self._is_better(formula, best)) else best
        for chain in () if best else chains[1:MOST_RATE_STEPS]:
            if all((step.operation == ADD) != any_rate for step in chain[1:]) or (any_rate and len(chain) == 2):
                self.near_misses[target, any_rate] = chain
        return best

    def _in_reading_order(self, chain: Chain) -> Chain:
        """A leading sum starts with its largest term, and a leading product with its smallest: qty x price + fee."""
        operation = chain[-1 if len(chain) == 1 else 1].operation
        plain = (
            list(takewhile(lambda step: step == Step(operation, step.column), chain[1:])) if operation != DIVIDE else []
        )
        columns = sorted(
            (step.column for step in (chain[0], *plain)), key=self._sizes.__getitem__, reverse=operation == ADD
        )
        return *(replace(step, column=column) for step, column in zip(chain, columns, strict=False)), *chain[
            len(columns) :
        ]

    def _telling(self, pool: np.ndarray, target: int, count: int) -> np.ndarray:
        """The fullest rows, each with another target."""
        rows = np.flatnonzero(abs(pool[:, target]) > 0)
        order = rows[np.argsort(np.isnan(pool[:, self._targets[target]]).sum(axis=1)[rows], kind="stable")[: 8 * count]]
        return pool[order[np.sort(np.unique(pool[order, target], return_index=True)[1])[:count]]]

    def _completed(self, formula: Formula, any_rate: bool) -> Formula:
        """A term that is nearly always 0, such as a surcharge, shows only among the rows that break the formula."""
        broken = self._trial[abs(formula.deviation(np, self._trial)) > 0]
        longer = self._best(formula.target, any_rate, broken, self._pool) if len(broken) > FEW_MISTAKES else None
        return longer if longer and self._is_better(longer, formula) else formula

    def _refitted(self, formula: Formula, any_rate: bool) -> Formula:
        if len(self._trial) == len(self._sample):
            return formula
        target, unit = formula.target, rounding_unit(self._pool[:, formula.target])
        rows = self._telling(self._pool, target, _SEARCH_ROWS)
        return fit_formula(self._sample, rows, target, formula.steps, unit, self._groupings, any_rate) or formula

    def _with_repeat(self, formula: Formula) -> Formula:
        """The target is the derived column, unless one of the others is empty in too many of its rows."""
        filled = len(self._pool) - self._n_empty
        needed = [step.column for step in formula.steps if step.if_empty != 0]
        emptiest = min(needed, key=filled.__getitem__, default=formula.target)
        is_sparse = filled[emptiest] < (_MOSTLY if len(formula.steps) > 1 else 1) * filled[formula.target]
        is_free = self.built_from(emptiest).isdisjoint(set(formula.columns) - {emptiest})
        return replace(formula, repeats=emptiest if is_sparse and is_free else formula.target)

    def _is_better(self, formula: Formula, other: Formula) -> bool:
        """It halves the breaks; or it has about as many, with fewer rates or for more rows."""
        breaks, others = 1 - formula.holds, 1 - other.holds
        if breaks > 1.5 * others + MISTAKES / 2 or breaks < others / 2:
            return breaks < others
        silent, other_silent = (np.isnan(one.deviation(np, self._pool)).sum() for one in (formula, other))
        return bool(len(formula.rates) < len(other.rates) or silent < other_silent / 2)

    def built_from(self, column: int) -> set[int]:
        """The column, and all that are derived from it."""
        found = {column}
        while more := {one.repeats for one in self.formulas if found.intersection(one.columns)} - found:
            found |= more
        return found
