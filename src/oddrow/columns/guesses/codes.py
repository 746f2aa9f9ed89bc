"""Tells whole numbers that name things (vendors, accounts, documents) from whole numbers that measure them.

Measurements thin out towards the ends of their range, are about as common as their neighbours, and are often round.
Codes are issued: they fill a block or a width evenly, and each is as common as the thing that it names.
A measurement taken for a code is lost to the model, so in doubt the numbers are measurements.
"""

import math

import numpy as np

from oddrow.tables.cells.words import Hint

_MOST = 0.9  # a few codes may be mistyped, of an older series, or a 0 for none
_LONG = 1e7  # few things are measured to eight digits, and most accounts and phones have that many
_DOUBT = 0.08  # half of the entropy that a bell wastes on numbers that are spread evenly
_FEWEST = 20  # different values from which a shape can be told


def are_codes(values: np.ndarray, counts: np.ndarray, hint: Hint, padded: float) -> bool:
    """``values`` are distinct and ascending. ``padded`` is the share of the cells that have leading zeros."""
    if (is_signed := values[0] < -1) or hint == "party":
        return not is_signed
    is_measured = len(values) >= _FEWEST and is_bell(values.clip(1), counts)
    if padded:
        # Banks pad amounts in cents to a fixed width. These are short, and leave most of their range unused.
        is_sparse = 2 * len(values) > counts.sum() and np.ptp(values) > 4 * len(values) and np.median(values) < 1e6
        if padded < _MOST or not (hint == "quantity" or is_measured or (is_sparse and len(values) >= _FEWEST)):
            return True
    kept = values >= (100 if hint == "numbered" else 1000)
    repeats = counts.sum() >= 3 * len(values)
    if (hint == "quantity" and not (repeats and values[0] >= _LONG)) or counts[kept].sum() < _MOST * counts.sum():
        return False
    values, counts = values[kept], counts[kept]
    widths = np.log10(values).astype(int) + 1
    width = int(np.bincount(widths).argmax())
    if is_fixed := np.mean(widths == width) >= _MOST:
        values, counts = values[widths == width], counts[widths == width]
    low, high, is_few = values[0], values[-1], len(values) < _FEWEST
    if hint == "numbered" and (is_fixed or not is_measured):
        return True
    if _are_round(values) or 1800 <= low <= high <= 2200:
        return False
    if low >= _LONG:
        return is_fixed if is_few else not is_bell(values, np.ones(len(values)))
    if is_fixed and high - low < low / 10 and (repeats or width > 5) and len(values) > 2:
        return is_flat(values, counts) or (width > 4 and low % 100 <= 1)  # a block, such as 100001 to 100250
    if repeats and np.ptp(widths) <= 2 and _are_lone(values, counts):
        return is_fixed and width > 4 if is_few else not is_bell(values, np.ones(len(values)))
    return (
        is_fixed
        and width > 5
        and not is_few
        and high > 2 * low
        and high > _MOST * 10**width
        and is_flat(values, counts)
    )


def are_widespread(sample: np.ndarray) -> bool:
    """Whether a sample already shows one wide bell, which no codes make."""
    values = np.unique(sample.clip(1))[3:-3]  # a few mistyped codes would make any others look like a bell
    return len(values) > 10 * _FEWEST and values[-1] > 2 * values[0] and is_bell(values, np.ones(len(values)))


def is_flat(values: np.ndarray, counts: np.ndarray | None = None) -> bool:
    """Whether an even spread over their range explains the ascending values better than a bell curve does."""
    return _flat_entropy(values) < _bell_entropy(values, counts)


def is_bell(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether one bell curve, plain or in logs, explains them better than an even spread or separate blocks do."""
    logs = np.log(values)
    bell = min(_bell_entropy(values, counts), _bell_entropy(logs, counts) + np.average(logs, weights=counts))
    gaps = np.diff(values[:: (step := math.isqrt(len(values)) // 2 or 1)]).clip(1)
    blocks = np.log(gaps * len(values) / step).mean()  # Vasicek's estimate; it runs low by less than 1 for one bell
    return bool(bell - _DOUBT < min(_flat_entropy(values), _flat_entropy(logs) + logs.mean(), blocks + 1))


def _flat_entropy(values: np.ndarray) -> float:
    return math.log(max(values[-1] - values[0], 1e-9) * (len(values) + 1) / max(1, len(values) - 1))


def _bell_entropy(values: np.ndarray, counts: np.ndarray | None) -> float:
    variance = np.average((values - np.average(values, weights=counts)) ** 2, weights=counts)
    return math.log(2 * math.pi * math.e * max(variance, 1e-30)) / 2


def _are_round(values: np.ndarray) -> bool:
    """Whether one last digit is commoner than chance allows, as 0 is among salaries and 9 among prices."""
    last = np.bincount((values[values < 2**53] % 10).astype(int), minlength=1)
    return bool(last.max() > 0.2 * len(values) + math.sqrt(len(values)) or not (values % 100).any())


def _are_lone(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the value in a typical row is several times as common as the numbers next to it."""
    touch = np.diff(values) == 1
    beside = np.append(counts[1:] * touch, 0) + np.append(0, counts[:-1] * touch)
    return bool(2 * counts[counts - 1 > 2 * beside].sum() > counts.sum())
