"""Finds the category column, if any, that best explains a number or another category."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

FEWEST_LEVEL_ROWS = 8  # fewer have no 10th and 90th percentiles to set a scale

_MOST_PARENTS = 32  # every pair of them is tried
_LEAST_LEVEL_SHARE = 0.0015  # bounds the categories that get a scale; the rules see to smaller groups
_MOST_PAIRED_LEVELS = 64  # bounds a cross-table; codes run from the commonest category to the rarest
_LEAST_EXPLAINED = 0.02  # of the variance: less would narrow a scale by under 1%


@dataclass(frozen=True, eq=False)
class Parent:
    column: int
    levels: int
    slots: np.ndarray  # each row's category, or ``levels`` for a small one

    @cached_property
    def rows(self) -> list[np.ndarray]:
        """The rows of each category."""
        ends = np.cumsum(np.bincount(self.slots, minlength=self.levels + 1))
        return np.split(np.argsort(self.slots.astype(np.uint16), kind="stable"), ends[:-1])[:-1]


def slots(codes: np.ndarray, levels: int) -> np.ndarray:
    """Category codes as indexes, with ``levels`` for an empty cell and for any code outside the first ``levels``."""
    return np.where((codes >= 0) & (codes < levels) & (codes == np.floor(codes)), codes, levels).astype(np.intp)


def possible_parents(sample: np.ndarray, categories: dict[int, int]) -> list[Parent]:
    """The category columns worth trying, given each one's number of levels: fewest first, then the most even."""
    parents = []
    for column, levels in categories.items():
        codes = slots(sample[:, column], levels)
        counts = np.bincount(codes, minlength=levels + 1)[:levels]
        is_large = counts >= max(FEWEST_LEVEL_ROWS, _LEAST_LEVEL_SHARE * len(sample))
        if levels > 1 and is_large.any():
            kept = int(np.flatnonzero(is_large)[-1]) + 1
            parents.append(Parent(column, kept, np.where(np.append(is_large, False)[codes], codes, kept)))
    parents.sort(key=lambda parent: (parent.levels, np.square(np.bincount(parent.slots)).sum()))
    return parents[:_MOST_PARENTS]


def parent_of_number(cells: np.ndarray, parents: list[Parent]) -> Parent | None:
    """The parent that explains the largest share of the variance of a column's filled cells."""
    cells = cells[filled := cells == cells]
    centred = cells - cells.mean()
    if not (variance := np.square(centred).mean()):
        return None

    def explained(parent: Parent) -> float:
        codes = parent.slots if len(cells) == len(filled) else parent.slots[filled]
        counts = np.bincount(codes)
        between = (np.square(np.bincount(codes, centred)) / np.maximum(counts, 1)).sum()
        return (between / variance - _by_chance(np.count_nonzero(counts) - 1)) / len(cells)

    shares = [explained(parent) for parent in parents]
    return parents[np.argmax(shares)] if max(shares) > _LEAST_EXPLAINED else None


def related_categories(parents: list[Parent]) -> Iterator[tuple[Parent, Parent, np.ndarray]]:
    """Pairs each category with the one that says most about it: child (the fewer levels), parent, cross-table."""
    best: dict[int, tuple[float, int, int]] = {}
    for pair in combinations(range(len(parents)), 2):
        information = _shared_information(_cross_table(*(parents[index] for index in pair)))
        for index in pair:
            if information > best.get(index, (_LEAST_EXPLAINED,))[0]:
                best[index] = (information, *pair)
    for _, child, parent in sorted(set(best.values())):
        yield parents[child], parents[parent], _cross_table(parents[child], parents[parent])


def _cross_table(child: Parent, parent: Parent) -> np.ndarray:
    height, width = min(parent.levels, _MOST_PAIRED_LEVELS), min(child.levels, _MOST_PAIRED_LEVELS)
    cells = np.minimum(parent.slots, height) * (width + 1) + np.minimum(child.slots, width)
    return np.bincount(cells, minlength=(height + 1) * (width + 1)).reshape(height + 1, width + 1)[:-1, :-1]


def _shared_information(counts: np.ndarray) -> float:
    """The mutual information of a cross-table in nats, less what chance could give."""
    if not (total := counts.sum()):
        return 0.0
    rows, columns, seen = counts.sum(axis=1), counts.sum(axis=0), counts > 0
    statistic = 2 * (counts[seen] * np.log(counts[seen] * total / np.outer(rows, columns)[seen])).sum()
    return (statistic - _by_chance((np.count_nonzero(rows) - 1) * (np.count_nonzero(columns) - 1))) / (2 * total)


def _by_chance(freedom: int | np.integer) -> float:
    """A value that a chi-squared statistic exceeds less than once in a thousand times."""
    return freedom + 4 * np.sqrt(2 * freedom) + 6
