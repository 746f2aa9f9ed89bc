"""Learns each group's centre, and how far from it an honest row may lie."""

import math
from dataclasses import replace

import numpy as np

from oddrow.methods.auto.rules.comparisons import TIGHT_GAIN, Comparison
from oddrow.methods.auto.rules.compiled import places
from oddrow.methods.auto.rules.formulas.verification import rounding_unit
from oddrow.methods.auto.rules.groups import Members
from oddrow.methods.auto.rules.rule import FLAT
from oddrow.methods.auto.rules.scorers import Peers, compared, level
from oddrow.methods.auto.rules.surprise import MISTAKES, fit_curve, of_plain_break, reach
from oddrow.methods.auto.rules.timing import clock_unit

_FEWEST_PEERS = 3  # two can outvote one
_SIDE_SHARE = 0.1  # of a group's rows on each side, and at least one, may be wrong
_POOLED_ROWS = 4  # a group's spread is pulled towards the usual one, as if by this many rows
_BAND_ROWS, _MOST_BANDS = 400, 12  # enough rows for a 98th percentile
_PULL_DOWN, _PULL_UP = 0.4, 0.15  # of the way to all groups' reach; more favours sheer size, less a steady past
_LEAST_RATIO = 0.02  # even a fixed price may move so much
_UNGROUPED_DOUBT = 3.0  # measurements that nearly agree part for honest reasons, which the distances also see
_ZERO_BONUS = 2.0  # a zero is as often a gift or a note as a mistake


def fit_peers(sample: np.ndarray, comparison: Comparison, members: Members, n_rules: int) -> Peers | None:
    """Learn each group's centre and spreads. Those of a small group lean on the others'.

    Among ``n_rules`` loose rules, a row is that many times likelier to be far from one.
    """
    target, steps, is_ratio, group, *_ = comparison
    counts = np.bincount(members.groups, minlength=len(members.keys))
    if not (is_known := counts >= _FEWEST_PEERS).any():
        return None
    ascending, starts, counts = _sorted_within(members), (np.cumsum(counts) - counts)[is_known], counts[is_known]
    centres = ascending[starts + (counts - 1) // 2] / 2 + ascending[starts + counts // 2] / 2
    left_out = np.maximum((_SIDE_SHARE * counts).astype(np.int64), 1)
    sides = np.array([ascending[starts + counts - 1 - left_out] - centres, centres - ascending[starts + left_out]])
    cells = sample[:, target]
    unit = clock_unit(cells) if comparison.is_gap else rounding_unit(cells)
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
    explains = comparison.gain >= TIGHT_GAIN or (steps and is_ratio)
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
    doubt = math.log(n_rules) + _UNGROUPED_DOUBT * (group < 0 and not comparison.is_gap)
    return replace(rule, curve=fit_curve(deviations, least_reach=1.0, doubt=doubt), of_zero=of_zero)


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
