"""Finds rows that share a key: pairs of them to search with, and enough of each group to learn it from."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from oddrow.columns.population import Population, row_hashes
from oddrow.methods.auto.rules.compiled import places

MOST_PAIRS = 1024
FEW_VALUES = 12  # a number with no more, such as a tax rate, may also be a group

_MOST_GROUPINGS = 48  # keeps the search linear in the columns
_FIRST_ROWS = 2048  # hold enough pairs, unless the groups are small
_LARGE_SHARE = 0.7  # of the rows have a partner, if groups have over three rows
_ENOUGH_PEERS = 32  # a group with fewer rows in the sample is learnt from the whole table
_MOST_PEERS, _MOST_GATHERED = 128, 12_000_000  # rows of a group; and numbers in all, which is about 100 MB


class Grouping:
    """The sample's rows, grouped by one column."""

    def __init__(self, sample: np.ndarray, column: int, kind: str) -> None:
        self.column, self.kind, self._sample, self._cells = column, kind, sample, sample[:, column]

    @cached_property
    def keys(self) -> np.ndarray:
        keys = np.unique(self._cells)
        return keys[keys == keys]

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's place among the keys; -1 where it has none."""
        return places(self.keys, self._cells)

    @cached_property
    def _neighbours(self) -> tuple[np.ndarray, np.ndarray, float]:
        for n_rows in (min(_FIRST_ROWS, len(self._cells)), len(self._cells)):
            cells = self._cells[:n_rows]
            codes = places(np.unique(cells[cells == cells]), cells)
            ordered = np.sort(codes << 32 | np.arange(n_rows))
            rows, same = ordered & (2**32 - 1), (np.diff(ordered >> 32) == 0) & (ordered[1:] >= 0)
            if are_large := np.count_nonzero(same) >= _LARGE_SHARE * np.count_nonzero(codes >= 0):
                break
        first, second = rows[:-1][same], rows[1:][same]
        chosen, coverage = np.argsort(first)[:MOST_PAIRS], len(first) / n_rows
        first, second = first[chosen], second[chosen]
        if len(first) and not are_large:  # a small group may be only copies of one row, which agree in everything
            differ = row_hashes(self._sample[first]) != row_hashes(self._sample[second])
            return first[differ], second[differ], coverage * differ.mean()
        return first, second, coverage

    @property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows, each beside the next of its group. How alike they are shows a rule without fitting, or overfitting."""
        return self._neighbours[:2]

    @property
    def coverage(self) -> float:
        """The share of rows that have such a partner."""
        return self._neighbours[2]


def groupings(sample: np.ndarray, kinds: Sequence[str]) -> list[Grouping]:
    """The columns that may choose a row's peers. Keys come first, and then those with the most values."""
    first = np.sort(sample[:256], axis=0)
    n_values = (first[1:] > first[:-1]).sum(axis=0) + 1
    found = [
        (kind == "number", kind != "key", -n_values[column], column)
        for column, kind in enumerate(kinds)
        if kind in ("category", "key") or (kind in ("number", "boolean") and 1 < n_values[column] <= FEW_VALUES)
    ]
    return [Grouping(sample, column, kinds[column]) for *_, column in sorted(found)[:_MOST_GROUPINGS]]


class Wanted(NamedTuple):
    """A figure that a rule needs for the rows of each group."""

    group: int
    figure: Callable[[np.ndarray], np.ndarray]  # NaN where a row has none


class Members(NamedTuple):
    keys: np.ndarray  # the groups', ascending
    groups: np.ndarray  # each row's place among them
    figures: np.ndarray


class _Quota(NamedTuple):
    """What to gather for the rules that share a group column."""

    group: int
    figures: list[Callable[[np.ndarray], np.ndarray]]
    settled: np.ndarray  # the keys that the sample has enough of
    of_group: int
    of_all: int


_Found = tuple[np.ndarray, np.ndarray]  # rows' hashes; and a line of their keys above one for each figure


def gather(rows: Population, sample: np.ndarray, wanted: Sequence[Wanted]) -> list[Members]:
    """For each rule, the sample's rows of the large groups and the table's rows of the others, in one pass."""
    groups = {one.group: [other.figure for other in wanted if other.group == one.group] for one in wanted}
    found = {group: _lines(group, figures, sample) for group, figures in groups.items()}
    if len(sample) < rows.n_rows and (grouped := [group for group in groups if group >= 0]):
        of_all = _MOST_GATHERED // sum(2 + len(groups[group]) for group in grouped)
        quotas = [_quota(group, groups[group], found[group][0], rows.n_rows, of_all) for group in grouped]
        more = rows.fold(partial(_tally, quotas, rows.seed), partial(_merge, quotas))
        for quota, (_, lines) in zip(quotas, more, strict=True):
            sampled = found[quota.group]
            found[quota.group] = np.hstack([sampled[:, places(quota.settled, sampled[0]) >= 0], lines])
    members = {group: _members(lines) for group, lines in found.items()}
    return [next(members[one.group]) for one in wanted]


def _lines(group: int, figures: Sequence[Callable[[np.ndarray], np.ndarray]], values: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.array([values[:, group] if group >= 0 else np.zeros(len(values)), *(one(values) for one in figures)])


def _members(lines: np.ndarray) -> Iterator[Members]:
    keys = np.unique(lines[0, np.isfinite(lines[0])])
    groups = places(keys, lines[0])
    for figures in lines[1:]:
        is_known = np.isfinite(figures) & (groups >= 0)
        yield Members(keys, groups[is_known], figures[is_known])


def _quota(
    group: int, figures: list[Callable[[np.ndarray], np.ndarray]], keys: np.ndarray, n_rows: int, of_all: int
) -> _Quota:
    distinct, counts = np.unique(keys[keys == keys], return_counts=True)
    n_groups = len(distinct) + np.count_nonzero(counts == 1) * n_rows / len(keys)  # at most, nearly always
    of_group = int(np.clip(of_all / max(n_groups, 1), _ENOUGH_PEERS // 2, _MOST_PEERS))
    return _Quota(group, figures, distinct[counts >= _ENOUGH_PEERS], of_group, of_all)


def _tally(quotas: Sequence[_Quota], seed: int, values: np.ndarray) -> list[_Found]:
    found, hashes = [], row_hashes(values, seed)
    for quota in quotas:
        keys = values[:, quota.group]
        rows = np.flatnonzero((places(quota.settled, keys) < 0) & np.isfinite(keys))
        rows = rows[_within(quota, keys[rows], hashes[rows])]
        found.append((hashes[rows], _lines(quota.group, quota.figures, values).take(rows, axis=1)))
    return found


def _merge(quotas: Sequence[_Quota], first: list[_Found], second: list[_Found]) -> list[_Found]:
    found = []
    for quota, one, other in zip(quotas, first, second, strict=True):
        hashes, lines = map(np.hstack, zip(one, other, strict=True))
        found.append((hashes[is_kept := _within(quota, lines[0], hashes)], lines[:, is_kept]))
    return found


def _within(quota: _Quota, keys: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """The rows of each group with the lowest hashes; and if those are too many, only the groups with the lowest keys.

    What is left out of a batch would also be left out of the whole, so batches merge in any order.
    """
    distinct, counts = np.unique(keys, return_counts=True)
    groups, taken = places(distinct, keys), np.minimum(counts, quota.of_group)
    ranks = groups << 32 | (hashes >> np.uint64(32)).astype(np.int64)
    bars = np.sort(ranks)[np.cumsum(counts) - counts + taken - 1]
    return ranks <= np.where(np.cumsum(taken) - taken < quota.of_all, bars, -1)[groups]
