"""Finds the numbers and ratios that are steady within groups, and the times that follow one another."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from oddrow.methods.auto.rules.calculations import Relations
from oddrow.methods.auto.rules.compiled import places
from oddrow.methods.auto.rules.formulas import FormulaFinder
from oddrow.methods.auto.rules.groups import MOST_PAIRS, Grouping, Members, Wanted
from oddrow.methods.auto.rules.rule import ADD, FLAT, Chain, Step, evaluate
from oddrow.methods.auto.rules.scorers import Peers, compared, level
from oddrow.methods.auto.rules.surprise import MISTAKES, fit_curve, of_plain_break, reach
from oddrow.methods.auto.rules.verification import rounding_unit

_PARTNERS, _RELATED, _AS_ONE = 4, 0.2, 0.8  # correlations; chance seldom passes the first
_SEARCH_CELLS, _FEWEST_PAIRS, _SCREENED_PAIRS = 1 << 20, 12, 64
_MANY_GROUPS = 20  # the other components already judge a number within fewer
_NEAR = 0.02  # of the usual difference between two rows; closer is no better
# Gains are in nats: the log of how many times closer peers are than any two rows.
_LOOSE_GAIN, _TIGHT_GAIN, _PART_GAIN = 0.6, 2.3, 0.4

_SMALL_COUNT = 12
_MOST_RULES = 16
_FEWEST_PEERS, _POOLED_ROWS, _SIDE_SHARE = 3, 4, 0.1
_BAND_ROWS, _MOST_BANDS = 400, 12
_PULL_DOWN, _PULL_UP = 0.4, 0.15  # of the way to all groups' reach; more favours sheer size, less a steady past
_LEAST_RATIO = 0.02
_LEAST_REACH = 1.0
_ZERO_BONUS = 2.0


class Comparison(NamedTuple):
    """A rule of peers before its groups are learnt."""

    target: int
    steps: Chain
    is_ratio: bool
    group: int = -1
    gain: float = 0.0
    is_gap: bool = False  # between two times
    is_count: bool = False  # small whole numbers, which peers often share by habit: they make only a tight rule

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
    if formulas.formulas:
        tried = [one for one in tried if formulas.built_from(one.target).isdisjoint(step.column for step in one.steps)]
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
        operands = {step.column for step in one.steps}
        if one.target not in kept and not any(
            one.target == step.column for other in operands & kept.keys() for step in kept[other].steps
        ):
            kept[one.target] = one
    return list(kept.values())[:_MOST_RULES]


def _candidates(
    sample: np.ndarray, relations: Relations, formulas: FormulaFinder, least: float
) -> Iterator[Comparison]:
    derived, near_misses = {one.repeats for one in formulas.formulas}, formulas.near_misses
    cells = sample[:MOST_PAIRS, relations.columns]
    above, below = (cells > 0).sum(axis=0), (cells < 0).sum(axis=0)
    is_amount = dict(zip(relations.columns.tolist(), np.minimum(above, below) <= 0.2 * (above + below), strict=True))
    for target, is_whole in zip(is_amount, ~(cells % 1 > 0).any(axis=0), strict=True):
        if target not in derived:
            yield Comparison(
                target, (), bool(is_amount[target]), is_count=is_whole and relations.sizes[target] < _SMALL_COUNT
            )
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


def _closest(
    sample: np.ndarray, tried: Sequence[Comparison], groupings: Sequence[Grouping], n_pairs: int
) -> list[Comparison]:
    """The comparisons that are rules, each with its group, best first."""
    figures, first = _Differences(tried), sample[: n_pairs + 1]
    apart = figures.between(first[:-1], first[1:])
    scales = np.nan_to_num(abs(apart)).sum(axis=1) / (apart == apart).sum(axis=1)
    sizes = np.fmin(abs(apart), 2 * scales[:, None])  # so that one wild cell does not set the scale
    for _ in range(3):
        scales = np.where(apart == apart, sizes, 0).sum(axis=1) / (apart == apart).sum(axis=1)
        sizes = np.fmin(sizes, 4 * scales[:, None])
    has_base, is_gap = figures.bases >= 0, np.array([one.is_gap for one in tried])
    is_count = np.array([one.is_count for one in tried])
    floors = _NEAR * scales[figures.targets]
    floors[is_gap] = _NEAR * np.nan_to_num(abs(apart[figures.targets[is_gap]] - apart[figures.bases[is_gap]])).mean(
        axis=1
    )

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
    is_rule = has_base & ~is_gap & (gains >= _TIGHT_GAIN) & (counts >= _FEWEST_PAIRS)
    found = [(gains[at], tried[at]._replace(gain=gains.item(at))) for at in np.flatnonzero(is_rule).tolist()]
    for grouping in groupings:
        rows, others = (side[:n_pairs] for side in grouping.pairs)
        if len(rows) < _FEWEST_PAIRS:
            continue
        within, alone, counts = costs(figures.between(sample[rows], sample[others]))
        gains = np.where(is_gap, ungrouped, unexplained) - within
        doubt = 2 / np.sqrt(counts)  # about twice a gain's standard error
        is_many = grouping.kind != "number" and len(grouping.keys) > _MANY_GROUPS
        is_rule = (gains - doubt >= np.where((is_many & ~is_count) | is_gap, _LOOSE_GAIN, _TIGHT_GAIN)) & (
            counts >= _FEWEST_PAIRS
        )
        is_rule &= np.where(
            has_base, np.minimum(alone, ungrouped) - within - doubt >= _PART_GAIN, grouping.kind != "number"
        )
        for at in np.flatnonzero(is_rule).tolist():
            one = tried[at]._replace(group=grouping.column, gain=gains.item(at))
            if one.group not in (one.target, *(step.column for step in one.steps)):
                found.append((gains[at] * grouping.coverage * counts[at] / len(rows), one))
    return [one for _, one in sorted(found, key=lambda pair: -pair[0])]


def fit_peers(sample: np.ndarray, comparison: Comparison, members: Members, unit: float | None = None) -> Peers | None:
    """Learn each group's centre and spreads. Those of a small group lean on the others'."""
    target, steps, is_ratio, group, *_ = comparison
    counts = np.bincount(members.groups, minlength=len(members.keys))
    if not (is_known := counts >= _FEWEST_PEERS).any():
        return None
    ascending, starts, counts = _sorted_within(members), (np.cumsum(counts) - counts)[is_known], counts[is_known]
    centres = ascending[starts + (counts - 1) // 2] / 2 + ascending[starts + counts // 2] / 2
    left_out = np.maximum((_SIDE_SHARE * counts).astype(np.int64), 1)
    sides = np.array([ascending[starts + counts - 1 - left_out] - centres, centres - ascending[starts + left_out]])
    cells = sample[:, target]
    unit = rounding_unit(cells) if unit is None else unit
    keys = members.keys[is_known]
    offsets = level(np, comparison, sample)
    groups = places(keys, sample[:, group] if group >= 0 else np.zeros(len(sample)))
    signs = np.sign(np.nan_to_num(compared(np, comparison, sample))) * is_ratio
    sign = np.sign(signs.sum()).item()
    is_judged = (groups >= 0) & (offsets == offsets) & (signs * sign >= 0)
    groups, offsets = groups[is_judged], offsets[is_judged] - centres[groups[is_judged]]
    if not len(groups):
        return None
    least = _LEAST_RATIO if is_ratio else max(unit, _LEAST_RATIO * np.mean(sides), 1e-9 * abs(centres).max(), 1e-300)
    above, below = np.maximum(_reaches(sides, counts, groups, offsets), least)
    explains = comparison.gain >= _TIGHT_GAIN or (steps and is_ratio)
    rule = Peers(
        target=target,
        steps=steps,
        group=group,
        keys=keys,
        repeats=target if explains and not comparison.is_gap else -1,
        is_ratio=is_ratio,
        sign=sign,
        centres=centres,
        above=above,
        below=below,
        slack=0.51 * unit,
        curve=FLAT,
    )
    deviations = rule.deviation(np, sample)
    if not (np.isfinite([centres, above, below]).all() and (deviations == deviations).any()):
        return None
    zeros = max(int((cells == 0).sum()), 1) / len(cells)
    of_zero = -float(of_plain_break(zeros, zeros, _ZERO_BONUS)) if zeros <= MISTAKES else math.nan
    return replace(rule, curve=fit_curve(deviations, _LEAST_REACH), of_zero=of_zero)


def _reaches(sides: np.ndarray, counts: np.ndarray, groups: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """How far each group's honest rows may lie, above and below.

    A few rows cannot show that. So groups are banded by the spread that they do show, and each band's rows say how far
    such groups stray: a product that always had one price may still be on offer.
    """
    own = (counts - 2) / (counts - 2 + _POOLED_ROWS)
    shown = own * (0.75 * sides + 0.25 * sides[::-1]) + (1 - own) * sides.mean(axis=0)[groups].mean()
    reaches, n_bands = np.empty_like(shown), int(np.clip(len(groups) // _BAND_ROWS, 1, _MOST_BANDS))
    for side, sign in enumerate((1, -1)):
        order = np.argsort(shown[side][groups], kind="stable")
        bands = np.array_split(order, n_bands)
        middles = np.array([shown[side][groups[band]].mean() for band in bands])
        found = np.maximum.accumulate([reach(np.sort(sign * offsets[band]), len(band)) for band in bands])
        reaches[side] = np.interp(shown[side], middles, found) * np.maximum(shown[side] / (middles[-1] or np.inf), 1)
    reaches = np.maximum(reaches, sides)
    # No group is held to a hair's breadth, nor excused everything by a few loose rows.
    common = reaches[:, groups].mean(axis=1, keepdims=True)
    reaches += np.where(reaches > common, _PULL_DOWN * (common - reaches), _PULL_UP * (common.min() - reaches))
    reaches[1] = np.maximum(reaches[1], reaches[0] / 2)  # where prices often double, a small cut is no finding
    return reaches


def _sorted_within(members: Members) -> np.ndarray:
    """The figures by group and then by size. As float32 about their middle, each shares one sort key with its group."""
    first = np.sort(members.figures[members.groups == members.groups.min()])
    middle = first[len(first) // 2]
    bits = (members.figures - middle).astype(np.float32).view(np.int32)
    ordered = np.sort(members.groups << 32 | (bits ^ (bits >> 31 | np.int32(-(2**31)))).view(np.uint32))
    bits = ordered.astype(np.uint32).view(np.int32)
    return (bits ^ (~bits >> 31 | np.int32(-(2**31)))).view(np.float32) + np.float64(middle)
