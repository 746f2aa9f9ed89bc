"""Finds the numbers, ratios and differences that are steadier within groups than between them.

A *gain* is in nats: the log of how many times closer two peers are than any two rows.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from oddrow.methods.auto.rules.formulas.calculations import Relations
from oddrow.methods.auto.rules.formulas.finder import FormulaFinder
from oddrow.methods.auto.rules.groups import FEW_VALUES, MOST_PAIRS, Grouping, Wanted
from oddrow.methods.auto.rules.rule import ADD, Chain, Step, evaluate
from oddrow.methods.auto.rules.scorers import level

TIGHT_GAIN = 2.3  # ten times closer: a rule whatever the groups

_LOOSE_GAIN, _MANY_GROUPS = 0.5, 20  # less will do for so many groups; the other components judge a number within fewer
_PART_GAIN = 0.3  # that the group and the other column must each add
_NEAR = 0.02  # of the usual difference between two rows; closer is no better
_PARTNERS, _RELATED, _AS_ONE = 4, 0.2, 0.8  # correlations; chance seldom passes the first
_SEARCH_CELLS, _SCREENED_PAIRS, _FEWEST_PAIRS = 1 << 20, 64, 12  # the first keeps a wide table's search short

_MOST_REFUNDS = 0.2  # a column with more of its rarer sign is no amount, and has no log
_MOST_RULES = 16


class Comparison(NamedTuple):
    """A rule of peers before its groups are learnt."""

    target: int
    steps: Chain
    is_ratio: bool
    group: int = -1
    gain: float = 0.0
    is_gap: bool = False  # between two times
    is_habit: bool = False  # small counts and settings, which peers often just share: they make only a tight rule

    @property
    def wanted(self) -> Wanted:
        return Wanted(self.group, partial(level, np, self))


def find_comparisons(
    sample: np.ndarray,
    relations: Relations,
    groupings: Sequence[Grouping],
    formulas: FormulaFinder,
    gaps: Sequence[Comparison],
) -> list[Comparison]:
    """For each number that no formula gives, and each gap between times, the peers that it is closest to."""
    # Over all rows, only columns that move as one can have a steady ratio. Groups can hide a relation.
    least = _AS_ONE if not groupings else _RELATED * (len(relations.columns) > 2 * _PARTNERS)
    tried = list(_candidates(sample, relations, formulas, least))
    derived = {column: formulas.built_from(column) for formula in formulas.formulas for column in formula.columns}
    tried = [
        one
        for one in tried
        if one.target not in derived or derived[one.target].isdisjoint(step.column for step in one.steps)
    ]
    tried = [one for one in tried if one.steps or groupings]
    tried += gaps
    if not tried or len(sample) < 2 * _FEWEST_PAIRS:
        return []
    n_pairs = int(np.clip(_SEARCH_CELLS // (len(tried) * (len(groupings) + 1)), _SCREENED_PAIRS, MOST_PAIRS))
    found = _closest(sample, tried, groupings, n_pairs)
    if found and n_pairs < MOST_PAIRS:  # few pairs can agree by chance
        groups = {one.group for one in found[: 4 * _MOST_RULES]}
        tried = list(dict.fromkeys(one._replace(group=-1, gain=0.0) for one in found[: 4 * _MOST_RULES]))
        found = _closest(sample, tried, [one for one in groupings if one.column in groups], MOST_PAIRS)
    kept: dict[int, Comparison] = {}
    for one in found:
        if one.target not in kept and not _is_built_from(one, one.target, kept):
            kept[one.target] = one
    # Where a ratio is the rule, its base is free to vary: a large order at the usual price is no finding.
    bases = {step.column for one in kept.values() if one.group >= 0 for step in one.steps}
    return [one for one in kept.values() if one.target not in bases or one.gain >= TIGHT_GAIN][:_MOST_RULES]


def _is_built_from(comparison: Comparison, column: int, kept: dict[int, Comparison]) -> bool:
    operands = [step.column for step in comparison.steps]
    return column in operands or any(_is_built_from(kept[one], column, kept) for one in operands if one in kept)


def _candidates(
    sample: np.ndarray, relations: Relations, formulas: FormulaFinder, least: float
) -> Iterator[Comparison]:
    derived, near_misses = {one.repeats for one in formulas.formulas}, formulas.near_misses
    cells = sample[:MOST_PAIRS, relations.columns]
    above, below = (cells > 0).sum(axis=0), (cells < 0).sum(axis=0)
    is_amount = dict(
        zip(relations.columns.tolist(), np.minimum(above, below) <= _MOST_REFUNDS * (above + below), strict=True)
    )
    ascending = np.sort(cells, axis=0)
    is_setting = (ascending[1:] > ascending[:-1]).sum(axis=0) < min(FEW_VALUES, len(cells) // 8)
    is_count = ~(np.floor(cells) < cells).any(axis=0) & (np.array(list(relations.sizes.values())) < FEW_VALUES)
    for target, is_habit in zip(is_amount, (is_setting | is_count).tolist(), strict=True):
        if target not in derived:
            yield Comparison(target, (), bool(is_amount[target]), is_habit=is_habit)
    pairs = set()
    for pair in relations.related_pairs(_PARTNERS, least):
        # The larger of two is the one that is worked out.
        partner, target = sorted(pair, key=lambda column: (column not in derived, relations.sizes[column], column))
        pairs |= {(target, partner)} if target not in derived else set()
    for target, partner in sorted(pairs):
        yield Comparison(target, (Step(ADD, partner),), False)
        if is_amount[target] and is_amount[partner]:
            yield Comparison(target, (Step(ADD, partner),), True)
    yield from (
        Comparison(target, steps, is_ratio)
        for (target, is_ratio), steps in near_misses.items()
        if target not in derived
    )


class _Differences:
    """For many comparisons at once, how two rows differ in the target and in what it is held against."""

    def __init__(self, tried: Sequence[Comparison]) -> None:
        self._columns = sorted({one.target for one in tried} | {one.steps[0].column for one in tried if one.steps})
        self._chains = [one.steps for one in tried if len(one.steps) > 1]
        width, place = len(self._columns) + len(self._chains), {c: at for at, c in enumerate(self._columns)}

        def base(steps: Chain) -> int:
            return place[steps[0].column] if len(steps) == 1 else len(self._columns) + self._chains.index(steps)

        self.targets = np.array([place[one.target] + width * one.is_ratio for one in tried])
        self.bases = np.array([base(one.steps) + width * one.is_ratio if one.steps else -1 for one in tried])

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """With shape (figures, pairs): plain differences, then those of logs, then a line of zeros."""
        one, other = (
            np.vstack([rows.T[self._columns], *(evaluate(np, chain, rows) for chain in self._chains)])
            for rows in (first, second)
        )
        found = np.vstack([one - other, np.log(abs(one / other)), np.zeros(len(first))])
        return np.where(np.isfinite(found), found, np.nan)


def _usual_sizes(differences: np.ndarray) -> np.ndarray:
    """Each line's mean size, with the wild ones drawn in. A median would be 0 where most rows tie."""
    counts, sizes = (differences == differences).sum(axis=1), np.nan_to_num(abs(differences))
    for _ in range(4):
        sizes = np.minimum(sizes, 4 * (sizes.sum(axis=1) / counts)[:, None])
    return sizes.sum(axis=1) / counts


def _closest(
    sample: np.ndarray, tried: Sequence[Comparison], groupings: Sequence[Grouping], n_pairs: int
) -> list[Comparison]:
    """The comparisons that are rules, each with its group, best first."""
    figures, first = _Differences(tried), sample[: n_pairs + 1]
    apart = figures.between(first[:-1], first[1:])
    has_base, is_gap = figures.bases >= 0, np.array([one.is_gap for one in tried])
    may_be_loose = np.array([not one.is_habit for one in tried])
    floors = _NEAR * _usual_sizes(apart)[figures.targets]
    floors[is_gap] = _NEAR * _usual_sizes(apart[figures.targets[is_gap]] - apart[figures.bases[is_gap]])

    def costs(differences: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of each comparison, and of its target alone on the same pairs; and how many pairs those are."""
        own = differences[figures.targets]
        left = own - differences[figures.bases]
        counts = (is_known := left == left).sum(axis=1)
        logs = (np.log((abs(part) / floors[:, None] + 1).astype(np.float32)) for part in (left, own))
        full, alone = (np.where(is_known, part, 0).sum(axis=1) / counts for part in logs)
        return full, alone, counts

    ungrouped, unexplained, counts = costs(apart)
    gains = unexplained - ungrouped
    is_rule = has_base & ~is_gap & (gains >= TIGHT_GAIN) & (counts >= _FEWEST_PAIRS)
    found = [(gains[at], tried[at]._replace(gain=gains.item(at))) for at in np.flatnonzero(is_rule).tolist()]
    for grouping in groupings:
        rows, others = (side[:n_pairs] for side in grouping.pairs)
        if len(rows) < _FEWEST_PAIRS:
            continue
        within, alone, counts = costs(figures.between(sample[rows], sample[others]))
        gains = np.where(is_gap, ungrouped, unexplained) - within
        doubt = 2 / np.sqrt(counts)  # about twice a gain's standard error
        is_many = grouping.kind != "number" and len(grouping.keys) > _MANY_GROUPS
        needed = np.where((is_many & may_be_loose) | is_gap, _LOOSE_GAIN, TIGHT_GAIN)
        each_adds = np.minimum(alone, ungrouped) - within - doubt >= _PART_GAIN
        is_rule = (gains - doubt >= needed) & (counts >= _FEWEST_PAIRS)
        is_rule &= np.where(has_base, each_adds, grouping.kind != "number")
        for at in np.flatnonzero(is_rule).tolist():
            one = tried[at]._replace(group=grouping.column, gain=gains.item(at))
            if one.group not in (one.target, *(step.column for step in one.steps)):
                found.append((gains[at] * grouping.coverage * counts[at] / len(rows), one))
    return [one for _, one in sorted(found, key=lambda pair: -pair[0])]
