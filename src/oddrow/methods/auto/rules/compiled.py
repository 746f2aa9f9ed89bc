"""All the rules' surprises from one kernel.

Each rule is a row of ``specs``. Its numbers lie in ``table``, in parts whose starts that row gives:

    steps       their count, then operation, column, offset, factor and if_empty for each
    index       of ascending keys: their count n, the lowest, buckets to a unit, the keys, infinity, and for each of
                n + 1 even buckets the place of its first key. Hashes and codes are evenly spread, so a search is short
    entries     three numbers for each key
    curve       its count of points, their deviations, their surprises
    constants   and ``more``, as each kind needs
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oddrow.methods.auto.rules.rule import ADD, MULTIPLY, Curve, Rule
from oddrow.methods.auto.rules.scorers import Formula, Match, Order, Peers
from oddrow.runtime.jit import inlined, matrix_kernel

_FORMULA, _RATIO, _DIFFERENCE, _ORDER, _MATCH = range(5)
_KIND, _TARGET, _GROUP, _STEPS, _INDEX, _ENTRIES, _CURVE, _CONSTANTS, _MORE = range(9)
_STEP_SIZE, _ENTRY_SIZE, _INDEX_HEAD = 5, 3, 3


class Program(NamedTuple):
    specs: np.ndarray
    table: np.ndarray

    def surprises(self, values: np.ndarray) -> np.ndarray:
        """With shape (rules, rows). The caller has checked that the values have the rules' columns."""
        found = np.empty((len(self.specs), len(values)))
        _fill_surprises(values, self.specs, self.table, found)
        return found


def compile_rules(rules: Sequence[Rule]) -> Program:
    specs, parts, size = np.empty((len(rules), _MORE + 1), np.int64), [np.zeros(0)], 0
    for spec, rule in zip(specs, rules, strict=True):
        kind, entries, *rest = _parts(rule)
        steps = [(step.operation, step.column, step.offset, step.factor, step.if_empty) for step in rule.steps]
        filled = np.zeros((len(rule.keys), _ENTRY_SIZE))
        for place, entry in enumerate(entries):
            filled[:, place] = entry
        spec[:_STEPS] = kind, rule.target, rule.group
        for field, part in enumerate([np.append(len(steps), steps), _index(rule.keys), filled.ravel(), *rest], _STEPS):
            parts.append(np.asarray(part, np.float64))
            spec[field], size = size, size + len(part)
    return Program(specs, np.concatenate(parts))


def _parts(rule: Rule) -> tuple[int, Sequence[np.ndarray], Any, Any, Any]:
    """The kind, entries, curve, constants and more."""
    if isinstance(rule, Formula):
        constants = [rule.slack, rule.relative_slack, len(rule.rates), rule.rate_if_empty]
        return _FORMULA, [rule.own_rates], _points(rule.curve), constants, rule.rates
    if isinstance(rule, Peers):
        entries = rule.centres, rule.above, rule.below
        return (
            _RATIO if rule.is_ratio else _DIFFERENCE,
            entries,
            _points(rule.curve),
            [rule.slack, rule.of_zero, rule.sign],
            [],
        )
    if isinstance(rule, Order):
        return _ORDER, [], [], [rule.slack, rule.of_break], []
    assert isinstance(rule, Match)
    return _MATCH, [rule.usual, rule.of_new], _index(rule.others), _index(rule.pairs), rule.of_pairs


def _points(curve: Curve) -> np.ndarray:
    return np.concatenate([[len(curve.deviations)], curve.deviations, curve.surprises])


def _index(keys: np.ndarray) -> np.ndarray:
    lowest, highest = (keys.item(0), keys.item(-1)) if len(keys) else (0.0, 0.0)
    scale = len(keys) / (highest - lowest) if 1e-300 < highest - lowest < math.inf else 0.0
    buckets = (keys - lowest) * scale if scale else np.zeros(len(keys))
    firsts = np.floor(buckets).searchsorted(np.arange(len(keys) + 1))
    return np.concatenate([[len(keys), lowest, scale], keys, [math.inf], firsts])


def places(keys: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Each cell's place among the ascending keys, or -1; several times quicker than a binary search."""
    found = np.empty(len(cells), np.int64)
    _fill_places(cells[:, None], _index(keys), found)
    return found


@matrix_kernel
def _fill_places(cells: np.ndarray, index: np.ndarray, found: np.ndarray) -> None:
    for row in range(len(found)):
        found[row] = _place(index, 0, cells[row, 0])


@inlined
def _place(table: np.ndarray, index: int, cell: float) -> int:
    count, keys = int(table[index]), index + _INDEX_HEAD
    if not (count and table[keys] <= cell <= table[keys + count - 1]):
        return -1
    bucket = min(int((cell - table[index + 1]) * table[index + 2]), count) if table[index + 2] else 0
    place = int(table[keys + count + 1 + bucket])
    while table[keys + place] < cell:
        place += 1
    return place if table[keys + place] == cell else -1


@inlined
def _evaluate(table: np.ndarray, steps: int, values: np.ndarray, row: int) -> float:
    result = 0.0
    for at in range(steps + 1, steps + 1 + _STEP_SIZE * int(table[steps]), _STEP_SIZE):
        cell = values[row, int(table[at + 1])]
        term = table[at + 2] + table[at + 3] * (cell if cell == cell else table[at + 4])
        result = result + term if table[at] == ADD else result * term if table[at] == MULTIPLY else result / term
    return result


@inlined
def _on_curve(table: np.ndarray, curve: int, deviation: float) -> float:
    if deviation == 0 or deviation != deviation:
        return deviation
    count, left = int(table[curve]), curve + 1
    inside, size = min(max(deviation, table[left]), table[curve + count]), count - 1
    middle = left + (count - 1) // 2 - (1 if deviation < 0 else 0)
    if table[middle] < inside <= table[middle + 1]:
        left, size = middle, 1  # where nearly all rows are
    while size > 1:
        half = size // 2
        left += half if table[left + half] < inside else 0
        size -= half
    share = (inside - table[left]) / (table[left + 1] - table[left])
    return table[left + count] + (table[left + count + 1] - table[left + count]) * share


@matrix_kernel
def _fill_surprises(values: np.ndarray, specs: np.ndarray, table: np.ndarray, found: np.ndarray) -> None:
    for rule in range(len(specs)):
        spec = specs[rule]
        kind, target, group, steps = spec[_KIND], spec[_TARGET], spec[_GROUP], spec[_STEPS]
        index, entries, curve, constants, more = (
            spec[_INDEX],
            spec[_ENTRIES],
            spec[_CURVE],
            spec[_CONSTANTS],
            spec[_MORE],
        )
        slack, only = table[constants], _place(table, index, 0.0)
        for row in range(len(values)):
            cell, base = values[row, target], _evaluate(table, steps, values, row)
            key = values[row, group] if group >= 0 else 0.0
            place = _place(table, index, key) if group >= 0 else only
            entry = entries + _ENTRY_SIZE * place
            result = deviation = np.nan
            if kind == _FORMULA:
                rate = table[entry] if place >= 0 else np.inf if key == key else table[constants + 3]
                if rate == np.inf:
                    rate = table[more]
                    for at in range(more + 1, more + int(table[constants + 2])):
                        rate = table[at] if abs(cell - base * table[at]) < abs(cell - base * rate) else rate
                offset, size = cell - base * rate, abs(cell) + abs(base * rate)
                beyond = abs(offset) - slack - table[constants + 1] * size
                deviation = 0.0 if beyond <= 0 else (beyond if offset > 0 else -beyond) / size
            elif place < 0 or cell != cell or base != base:
                pass
            elif kind == _ORDER:
                result = -table[constants + 1] if cell - base < -slack else 0.0
            elif kind == _MATCH:
                result = 0.0
                if cell != table[entry]:
                    other = _place(table, curve, cell)
                    pair = _place(table, constants, place * table[curve] + other) if other >= 0 else -1
                    result = table[more + pair] if pair >= 0 else table[entry + 1]
            else:
                level, rounding, is_refund = cell - base, slack, False
                if kind == _RATIO:
                    base = base if table[steps] else 1.0
                    level, rounding = np.log(abs(cell / base)), slack / abs(cell)
                    result = table[constants + 1] if cell == 0 and base != 0 else result
                    is_refund = cell / base * table[constants + 2] < 0
                if abs(level) < np.inf:
                    offset = level - table[entry]
                    beyond = 0.0 if is_refund and offset < 0 else abs(offset) - rounding
                    beyond *= np.sqrt(1 + abs(offset)) if kind == _RATIO and table[steps] else 1.0
                    deviation = 0.0 if beyond <= 0 else beyond / (table[entry + 1] if offset > 0 else -table[entry + 2])
            found[rule, row] = result if deviation != deviation else _on_curve(table, curve, deviation)
