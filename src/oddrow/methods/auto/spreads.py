"""The centre, spread and usual range of a number, overall and within each category, as blocks of constants.

Everything here takes a column's filled cells in ascending order.
"""

import math
from typing import Any

import numpy as np

from oddrow.methods.auto.dependence import FEWEST_LEVEL_ROWS, Parent
from oddrow.methods.auto.tiles import ABOVE, BELOW, CENTRE, HIGH, LOW, stretched

_DECILE_SIGMAS = 1.2816  # from a normal distribution's median to its 90th percentile
_POOLED_ROWS = 5  # a spread that rests on few rows is pulled towards a likely one, as if by this many rows
_MOST_OTHER_SIGN = 0.3  # refunds may be so many among amounts; a column that is centred on 0 has a half
_LONG_ODDS = 300  # against chance setting one of a few values far apart, which keeps noise under 0.5% flagged
_LEAST = 1e-300  # its inverse is finite


def quantiles(ordered: np.ndarray) -> tuple[float, ...]:
    """The 5th, 10th, 50th, 90th and 95th percentiles, rounded inwards so that one wild value in a few sets none."""
    last = len(ordered) - 1
    outer, inner = (-(-last // 20), -(-last // 10)) if last > 2 else (0, 0)
    median = ordered.item(last // 2) / 2 + ordered.item(-(-last // 2)) / 2
    return ordered.item(outer), ordered.item(inner), median, ordered.item(last - inner), ordered.item(last - outer)


def amount_unit(ordered: np.ndarray) -> float | None:
    """Where the log scale of an amount starts: at its 5th percentile in size. None if both signs are common."""
    negative, positive = ordered[: ordered.searchsorted(0)], ordered[ordered.searchsorted(0, "right") :]
    sizes, others = (positive, negative) if len(positive) >= len(negative) else (negative[::-1], positive)
    if not len(sizes) or len(others) > _MOST_OTHER_SIGN * (len(sizes) + len(others)):
        return None
    return float(sizes[len(sizes) // 20])


def number_block(ordered: np.ndarray, unit: float | None = None) -> np.ndarray:
    """The constants of a ``NUMBER``, or with a ``unit`` those of an ``AMOUNT``."""
    block, sides = _centred(ordered, unit)
    size = abs(block[CENTRE]) if unit is None else 1
    block[ABOVE] = block[BELOW] = 1 / max(sides[0] / 2 + sides[1] / 2 or size or 1, _LEAST)
    return block


def block_of_few(ordered: np.ndarray, n_columns: int) -> np.ndarray:
    """Scaled by the whole range, unless one value lies farther from the rest than chance would put it in any column.

    Among n values, chance makes the range over r times that of the closest n - 1 about once in r ** (n - 2).
    """
    block = number_block(ordered)
    if len(ordered) < 3 or ordered[0] == ordered[-1]:
        return block
    ends = ordered[[0, -1]], ordered[[0, -2]], ordered[[1, -1]]
    whole, *partial = (float(high / 2 - low / 2) for low, high in ends)
    ratio = (_LONG_ODDS * n_columns) ** (1 / (len(ordered) - 2)) / 3  # no cell nearer than three ranges is flagged
    reach = min(whole, (min(partial) or float(abs(block[CENTRE]))) * max(1, ratio) or whole)
    block[ABOVE] = block[BELOW] = _DECILE_SIGMAS / max(reach, _LEAST)
    if reach < whole:
        block[LOW], block[HIGH] = ends[1 + np.argmin(partial)]
    return block


def blocks_by_level(cells: np.ndarray, parent: Parent, overall: np.ndarray, unit: float | None) -> np.ndarray:
    """A block for each of the parent's categories, and the ``overall`` one for the small ones. Takes cells as they are.

    Each side of a category's median has its own scale. An amount's spread is relative, so a category of coffees can
    borrow from one of houses.
    """
    blocks = np.tile(overall, (parent.levels + 1, 1))
    groups = [np.sort(cells[rows]) for rows in parent.rows]
    groups = [group[: group.searchsorted(np.nan)] for group in groups]
    known = [level for level, group in enumerate(groups) if len(group) >= FEWEST_LEVEL_ROWS]
    if not known:
        return blocks
    found = [_centred(groups[level], unit and (amount_unit(groups[level]) or unit)) for level in known]
    blocks[known], sides = (np.array(part) for part in zip(*found, strict=True))
    sides = 0.75 * sides + 0.25 * sides[:, ::-1]  # a side on which most rows tie still needs a scale
    is_tied = np.array([is_mostly_one_value(groups[level]) for level in known])
    likely = (0 if is_tied.all() else np.median(sides[~is_tied])) or 1 / overall[ABOVE]
    sizes = np.abs(blocks[known, CENTRE, None]) + sides
    likely = np.where((sizes > 0) & (sizes < likely), sizes, likely)
    rows = np.array([[len(groups[level])] for level in known])
    scales = sides + (likely - sides) * (_POOLED_ROWS / (rows + _POOLED_ROWS))
    scales = np.where(is_tied[:, None] | (sides == 0), np.maximum(sides, likely), scales)  # ties tell of no spread
    blocks[known, ABOVE : BELOW + 1] = 1 / np.maximum(scales, _LEAST)
    return blocks


def is_mostly_one_value(ordered: np.ndarray) -> bool:
    middle = ordered[len(ordered) // 2]
    return bool(2 * (ordered.searchsorted(middle, "right") - ordered.searchsorted(middle)) > len(ordered))


def offsets(cells: Any, centre: float, unit: float | None) -> Any:
    """Half of how far cells are from a block's centre, on its scale. The whole might overflow."""
    with np.errstate(over="ignore"):
        return cells / 2 - centre / 2 if unit is None else np.log(stretched(np, cells, unit) / centre) / 2


def _centred(ordered: np.ndarray, unit: float | None) -> tuple[np.ndarray, list[float]]:
    """A block without its factors, and the standard deviation that each side of its centre suggests."""
    low, lower, median, upper, high = quantiles(ordered)
    if unit is None:
        block, half_sides = [median, 0, 0, low, high], [upper / 2 - median / 2, median / 2 - lower / 2]
    else:
        smaller, centre, larger = sorted(stretched(np, np.array([lower, median, upper]), unit).tolist())
        block, half_sides = (
            [centre, 0, 0, low, high, unit],
            [math.log(larger / centre) / 2, math.log(centre / smaller) / 2],
        )
    least = 0.0
    if ordered[0] < ordered[-1] and is_mostly_one_value(ordered):
        gaps = np.abs(offsets(ordered[ordered != median], block[CENTRE], unit))
        least = _spread_of_exceptions(gaps, len(ordered), abs(median) / 2 if unit is None else 0.5)
    return np.array(block), [max(min(half, 1e307) * (2 / _DECILE_SIGMAS), least) for half in half_sides]


def _spread_of_exceptions(half_gaps: np.ndarray, n_rows: int, half_size: float) -> float:
    """For a column that is mostly one value: its standard deviation if every exception were the typical one.

    A few exceptions cannot vouch for their own size, so they are also held against the size of that one value.
    """
    typical = float(np.sort(half_gaps)[(len(half_gaps) - 1) // 2])
    if 0 < half_size < typical:
        borrowed = _POOLED_ROWS / (len(half_gaps) + _POOLED_ROWS)
        typical = typical ** (1 - borrowed) * half_size**borrowed
    return min(typical, 1e307) * 2 * math.sqrt(len(half_gaps) / n_rows)
