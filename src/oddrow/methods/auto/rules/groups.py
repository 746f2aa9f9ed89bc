"""Finds rows that share a key: pairs of them to search with, and enough of each group to learn it from."""

from collections.abc import Callable, Sequence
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
_MOST_PEERS, _MOST_GATHERED = 1024, 4_000_000  # the second, over all rules, is about 100 MB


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
    wanted: Wanted
    settled: np.ndarray  # the keys that the sample has enough of
    of_group: int
    of_all: int


_Found = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows' keys, figures and hashes


def gather(rows: Population, sample: np.ndarray, wanted: Sequence[Wanted]) -> list[Members]:
    """For each rule, the sample's rows of the large groups and the table's rows of the others, in one pass."""
    found = [_figures(one, sample)[:2] for one in wanted]
    if len(sample) < rows.n_rows and wanted:
        quotas = [
            _quota(one, keys, rows.n_rows / len(sample), len(wanted))
            for one, (keys, _) in zip(wanted, found, strict=True)
        ]
        more = rows.fold(partial(_tally, quotas, rows.seed), partial(_merge, quotas))
        for place, (quota, (keys, figures), extra) in enumerate(zip(quotas, found, more, strict=True)):
            kept = places(quota.settled, keys) >= 0
            found[place] = np.append(keys[kept], extra[0]), np.append(figures[kept], extra[1])
    return [Members(distinct := np.unique(keys), places(distinct, keys), figures) for keys, figures in found]


def _figures(wanted: Wanted, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The keys and figures of the rows that have both, and which those are."""
    keys = values[:, wanted.group] if wanted.group >= 0 else np.zeros(len(values))
    with np.errstate(all="ignore"):
        figures = wanted.figure(values)
    rows = np.flatnonzero(np.isfinite(keys) & np.isfinite(figures))
    return keys[rows], figures[rows], rows


def _quota(wanted: Wanted, keys: np.ndarray, rows_for_each: float, n_rules: int) -> _Quota:
    distinct, counts = np.unique(keys, return_counts=True)
    n_groups = len(distinct) + np.count_nonzero(counts == 1) * rows_for_each  # at most, nearly always
    of_all = _MOST_GATHERED // n_rules
    of_group = int(np.clip(of_all / max(n_groups, 1), _ENOUGH_PEERS // 2, _MOST_PEERS))
    return _Quota(wanted, distinct[counts >= _ENOUGH_PEERS], of_group, of_all)


def _tally(quotas: Sequence[_Quota], seed: int, values: np.ndarray) -> list[_Found]:
    found, hashes = [], row_hashes(values, seed)
    for quota in quotas:
        keys, figures, rows = (
            _figures(quota.wanted, values) if quota.wanted.group >= 0 else _figures(quota.wanted, values[:0])
        )
        is_small = places(quota.settled, keys) < 0
        found.append(_within(quota, (keys[is_small], figures[is_small], hashes[rows[is_small]])))
    return found


def _merge(quotas: Sequence[_Quota], first: list[_Found], second: list[_Found]) -> list[_Found]:
    both = (tuple(map(np.append, one, other)) for one, other in zip(first, second, strict=True))
    return list(map(_within, quotas, both))


def _within(quota: _Quota, found: tuple[np.ndarray, ...]) -> _Found:
    """The rows of each group with the lowest hashes; and if those are too many, the groups with the lowest keys."""
    keys, figures, hashes = found
    ascending = np.sort(keys)
    crowded = np.unique(ascending[quota.of_group :][ascending[quota.of_group :] == ascending[: -quota.of_group]])
    is_kept = np.ones(len(keys), bool)
    if len(crowded):
        rows = np.flatnonzero(places(crowded, keys) >= 0)
        rows = rows[np.lexsort((hashes[rows], keys[rows]))]
        is_kept[rows[quota.of_group :]] = keys[rows[quota.of_group :]] != keys[rows[: -quota.of_group]]
    if len(rows := np.flatnonzero(is_kept)) > quota.of_all:
        rows = rows[np.lexsort((hashes[rows], keys[rows]))[: quota.of_all]]
    return keys[rows], figures[rows], hashes[rows]
