"""Learns what is usual for each column, alone and beside the category that explains it best."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oddrow.methods.auto import dependence, spreads
from oddrow.methods.auto.features import Features
from oddrow.methods.auto.steering import Steering
from oddrow.methods.auto.tiles import (
    ABOVE,
    AMOUNT,
    BELOW,
    CENTRE,
    DATE,
    DAY_SECONDS,
    EMPTY,
    HOUR,
    HOUR_SECONDS,
    LEVEL,
    NUMBER,
    UNIT,
    WEEKDAY,
    Spec,
)
from oddrow.runtime.arrays import sort_rows, transposed

_FEW_BOOLEANS = 8  # up to so many mark honest groups, as categories do; more describe a row together, as numbers do
_LINEAR_UP_TO = 2.0  # standard deviations: the body of a normal column keeps its shape
_CLOSED_SHARE = 0.002  # where new categories are rarer than this, flagging each stays within the 0.5% allowed to noise
_CLOSED_SURPRISE = 14.0  # one in a million, which flags a row among any number of columns


class _Feature(NamedTuple):
    spec: Spec
    table: np.ndarray
    counts: np.ndarray | None = None  # the rows behind each surprise in the table


def fit_features(
    sample: np.ndarray, kinds: Sequence[str], counted: Mapping[int, np.ndarray], steering: Steering
) -> Features:
    found: list[_Feature] = []
    sample = transposed(sample).T  # everything below reads whole columns
    ascending = sort_rows(sample.T.copy())
    declared, kinds = kinds, _settle_booleans(sample, kinds)
    categories = [column for column, kind in enumerate(kinds) if kind == "category"]
    counts = {one: counted[one] if one in counted else _level_counts(sample[:, one]) for one in categories}
    parents = dependence.possible_parents(sample, {column: len(levels) for column, levels in counts.items()})
    for column, kind in enumerate(kinds):
        cells, n_filled = sample[:, column], int(ascending[column].searchsorted(np.nan))  # empty cells sort last
        ordered = ascending[column, :n_filled] if n_filled else np.zeros(1)
        if kind == "category":
            own = counts[column]
            found.append(_Feature(Spec(LEVEL, column, len(own)), _surprises(own), np.append(own, 0)))
            if declared[column] == "boolean":
                found.extend(_beyond_yes_and_no(column, ordered))
        elif kind == "time":
            found.extend(_time_features(column, ordered))
        elif kind == "surprise":
            found.append(_Feature(Spec(NUMBER, column), np.array([0.0, 1, 1, 0, 0])))
        elif kind in ("number", "boolean", "history"):
            found.extend(_number_features(column, kind, cells, ordered, parents, len(kinds)))
        if kind in ("number", "boolean", "category", "time"):  # having no earlier rows is not odd
            found.append(_empty_feature(column, n_filled, len(cells) - n_filled))
    found.extend(_pair_features(parents))
    for feature in found:
        _steer(feature, steering, kinds)
    specs = np.array([feature.spec for feature in found], np.int64)
    specs[1:, Spec._fields.index("start")] = np.cumsum([feature.table.size for feature in found[:-1]])
    table = np.concatenate([feature.table.ravel() for feature in found])
    return Features(len(kinds), specs, table, _LINEAR_UP_TO, np.concatenate([*map(_shares, found)], dtype=np.float32))


def _settle_booleans(sample: np.ndarray, kinds: Sequence[str]) -> list[str]:
    booleans = (sample[:, column] for column, kind in enumerate(kinds) if kind == "boolean")
    if sum(np.fmin.reduce(cells) < np.fmax.reduce(cells) for cells in booleans) > _FEW_BOOLEANS:
        return list(kinds)
    return ["category" if kind == "boolean" else kind for kind in kinds]


def _beyond_yes_and_no(column: int, ordered: np.ndarray) -> Iterator[_Feature]:
    """How far a cell is above 1 or below 0. A count that never passed 1 in training looks like a yes/no column."""
    low, high = min(ordered[0], 0), max(ordered[-1], 1)
    yield _Feature(Spec(NUMBER, column), np.array([high, 1.0, 0, low, high]))
    yield _Feature(Spec(NUMBER, column), np.array([low, 0.0, 1, low, high]))


def _number_features(
    column: int, kind: str, cells: np.ndarray, ordered: np.ndarray, parents: list[dependence.Parent], n_columns: int
) -> Iterator[_Feature]:
    """A number as it stands, so that no category can vouch for its own rows; and then among its peers, if that differs.

    Among its peers means within the category that explains it, and on a log scale if it is an amount.
    """
    if len(cells) < dependence.FEWEST_LEVEL_ROWS:
        yield _Feature(Spec(NUMBER, column), spreads.block_of_few(ordered, n_columns))
        return
    block, has_peers = spreads.number_block(ordered), kind != "boolean" and ordered[0] < ordered[-1]
    plain = _Feature(Spec(NUMBER, column), block)
    if unit := spreads.amount_unit(ordered) if has_peers and kind == "number" else None:
        block = spreads.number_block(ordered, unit)
    parent = None
    if has_peers and parents and not spreads.is_mostly_one_value(ordered):  # or its exceptions vouch for each other
        with np.errstate(over="ignore"):
            standard = spreads.offsets(cells, block[CENTRE], unit) * 2 * block[ABOVE]
        parent = dependence.parent_of_number(np.arcsinh(standard.clip(-30, 30)), parents)
    if kind != "history" or not parent:  # a change against the entity's own past has been compared already
        yield plain
    if parent:
        blocks = spreads.blocks_by_level(cells, parent, block, unit)
        if kind == "history":  # a category in which every entity is steady must not magnify small changes
            blocks[:, ABOVE : BELOW + 1] = np.minimum(blocks[:, ABOVE : BELOW + 1], 4 * block[ABOVE])
        yield _Feature(Spec(AMOUNT if unit else NUMBER, column, 0, parent.column, parent.levels), blocks)
    elif unit:
        yield _Feature(Spec(AMOUNT, column), block)


def _time_features(column: int, ordered: np.ndarray) -> Iterator[_Feature]:
    """Time is meant to move on, so the date counts only in years, and a cycle only once training has seen it repeat."""
    low, lower, centre, upper, high = spreads.quantiles(ordered)
    factor = 1 / max(upper - lower, 365 * DAY_SECONDS)
    yield _Feature(Spec(DATE, column), np.array([centre, factor, factor, low, high]))
    is_clock = ordered[0] >= 0 and ordered[-1] < DAY_SECONDS
    for kind, unit, cycle in ((HOUR, HOUR_SECONDS, 24), (WEEKDAY, DAY_SECONDS, 7)):
        if high - low >= 1.5 * unit * cycle or (is_clock and kind == HOUR):
            counts = np.bincount((np.floor(ordered / unit) % cycle).astype(np.intp), minlength=cycle)
            if np.count_nonzero(counts) > 1:
                yield _Feature(Spec(kind, column, cycle), _surprises(counts), np.append(counts, 0))


def _level_counts(codes: np.ndarray) -> np.ndarray:
    levels = int(np.fmax.reduce(codes, initial=-1)) + 1
    return np.bincount(dependence.slots(codes, levels), minlength=levels + 1)[:levels]


def _surprises(counts: np.ndarray) -> np.ndarray:
    """For each category and then for a new one, minus the log of the share of rows in categories at most as common.

    It is capped by the log of how much rarer than the commonest it is, so that even categories are all unsurprising.
    """
    counts = np.append(counts, 0)
    seen, ordered = np.maximum(counts, 1), np.sort(counts)
    as_rare = np.maximum(np.cumsum(ordered)[np.searchsorted(ordered, seen, "right") - 1], 1)
    surprises = np.log(np.minimum(max(counts.sum(), 1) / as_rare, seen.max() / seen))
    # The share of rows whose category was seen once is about how often a new one turns up. Each is half as likely.
    is_closed = np.count_nonzero(counts == 1) <= _CLOSED_SHARE * counts.sum()
    surprises[counts == 0] = max(surprises[-1] + np.log(2), _CLOSED_SURPRISE * is_closed)
    return surprises


def _empty_feature(column: int, n_filled: int, n_empty: int) -> _Feature:
    fewer, more = sorted((n_filled, n_empty))
    gap = max(np.log(more / max(fewer, 1)), 2.0)  # at least what separates the values of a balanced yes/no column
    surprises = np.array([0, gap] if n_filled >= n_empty else [gap, 0])
    return _Feature(Spec(EMPTY, column), surprises, np.array([n_filled, n_empty]))


def _pair_features(parents: list[dependence.Parent]) -> Iterator[_Feature]:
    for child, parent, counts in dependence.related_categories(parents):
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        surprises = np.pad(np.log(np.maximum(expected / np.maximum(counts, 1), 1)), (0, 1))
        others = np.bincount(parent.slots)[: len(counts)] - counts.sum(axis=1)
        spec = Spec(LEVEL, child.column, counts.shape[1], parent.column, counts.shape[0])
        yield _Feature(spec, surprises, np.pad(np.column_stack([counts, others]), ((0, 1), (0, 0))))


def _shares(feature: _Feature) -> np.ndarray:
    if feature.counts is None:
        return np.zeros(feature.table.size)
    return (feature.counts / np.maximum(feature.counts.sum(axis=-1, keepdims=True), 1)).ravel()


def _steer(feature: _Feature, steering: Steering, kinds: Sequence[str]) -> None:
    """Makes the feature 0 on a side that does not count, and everywhere if its column has no weight."""
    spec, blocks = feature.spec, np.atleast_2d(feature.table)
    side = 0 if kinds[spec.column] == "surprise" else steering.sides[spec.column]
    if not steering.weights[spec.column]:
        blocks[:, slice(ABOVE, BELOW + 1) if spec.is_scaled else slice(None)] = 0
    elif side and spec.is_scaled:
        rising = np.sign(blocks[:, UNIT]) if spec.kind == AMOUNT else np.ones(len(blocks))
        blocks[np.arange(len(blocks)), np.where(side * rising > 0, BELOW, ABOVE)] = 0
    elif side and spec.kind == LEVEL and (unwanted := int(side < 0)) < blocks.shape[1]:  # of a yes/no column
        blocks[:, unwanted] = 0
