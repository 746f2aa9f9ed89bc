"""What a sample shows of the digits in columns of numbers."""

from typing import Any

import numpy as np

from oddrow.columns.schema import are_many
from oddrow.text.cards import LEAST_CARD


def digit_traits(sample: np.ndarray) -> list[dict[str, Any]]:
    """For each column of the sample, the fields of a ``Column`` that tell of its digits."""
    n_filled, n_long = (sample == sample).sum(axis=0), (np.abs(sample) > LEAST_CARD / 100).sum(axis=0)
    modest = ~are_many(n_long, n_filled) & (2 * n_long < n_filled)
    years = 2 * ((sample >= 1800) & (sample <= 2200)).sum(axis=0) > (np.abs(sample) > 0).sum(axis=0)
    traits = zip(_shown_decimals(sample), modest.tolist(), years.tolist(), strict=True)
    return [dict(zip(("decimals", "is_modest", "may_be_years"), own, strict=True)) for own in traits]


def _shown_decimals(sample: np.ndarray) -> list[int]:
    """For each column, the digits after the point that its cells have, or else enough to tell them apart."""
    sample = np.where(np.abs(sample) < 1e15, sample, sample[0].clip(-1e15, 1e15))
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.fmax.reduce(sample, axis=0) - np.fmin.reduce(sample, axis=0)
        decimals = np.maximum(3 - np.floor(np.log10(spread)), 2)
    short = np.arange(len(decimals))
    for places in (4, 3, 2, 1, 0):
        short = short[~(np.abs(np.round(cells := sample[:, short], places) - cells) > 0).any(axis=0)]
        decimals[short] = places
    return np.where(decimals <= 6, decimals, -1).astype(int).tolist()
