"""Learns what is usual for each column, alone and beside the category that explains it best."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from oddrow.methods.auto import dependence
from oddrow.methods.auto.features import (
    DATE,
    DAY_SECONDS,
    EMPTY,
    HOUR,
    HOUR_SECONDS,
    LEVEL,
    NUMBER,
    WEEKDAY,
    Features,
    Spec,
    slots,
)
from oddrow.runtime.arrays import sort_rows, transposed

FEW_COLUMNS = 8  # of yes/no: up to so many are judged one by one
FEW_ROWS = 7  # up to so many are too few for percentiles to set a scale

_DECILE_SIGMAS = 1.2816  # from a normal distribution's median to its 90th percentile
_LINEAR_UP_TO = 2.0  # standard deviations: the body of a normal column keeps its shape
_NEW_LEVEL_BONUS = 0.7  # a new category is half as likely as one seen once
_CLOSED_SHARE, _CLOSED_SURPRISE = 0.002, 14.0  # where new categories are this unheard of, one flags its row
_LEAST_EMPTY_GAP = 2.0  # about what separates the two values of a balanced yes/no column
_POOLED_ROWS = 5  # a category's spread is pulled towards the typical category's, as if by this many rows
_LEAST_SPREAD_SHARE = 0.25  # of the typical spread, for a category whose rows nearly all tie
_COUNTED_AT_ONCE = 1 << 20
_LONG_ODDS = 300  # against chance setting one of a few values far apart
_FLAGGED_RANGES = 3  # nearer than so many of a column's ranges, no cell is flagged

_Feature = tuple[Spec, np.ndarray]


def fit_features(sample: np.ndarray, kinds: Sequence[str], counted: Mapping[int, np.ndarray]) -> Features:
    found: list[_Feature] = []
    sample = transposed(sample).T  # everything below reads whole columns
    ascending = sort_rows(sample.T.copy())
    declared, kinds = kinds, _settle_booleans(sample, kinds)
    counts = {
        column: counted[column] if column in counted else _level_counts(sample[:, column])
        for column, kind in enumerate(kinds)
        if kind == "category"
    }
    parents = dependence.possible_parents(sample, {column: len(levels) for column, levels in counts.items()})
    for column, kind in enumerate(kinds):
        cells = sample[:, column]
        if kind == "category":
            found.append((Spec(LEVEL, column, len(counts[column])), _surprises(counts[column])))
            if declared[column] == "boolean":
                found.extend(_beyond_yes_and_no(column, cells))
            n_filled = int(np.count_nonzero(cells == cells))
        else:
            ordered = ascending[column]  # empty cells go last
            n_filled = int(ordered.searchsorted(np.nan))
            ordered = ordered[:n_filled] if n_filled else np.zeros(1)
            if kind == "time":
                found.extend(_time_features(column, ordered))
            elif kind == "surprise":
                found.append((Spec(NUMBER, column), np.array([0.0, 1, 1, 0, 0])))
            else:
                candidates = parents if kind != "boolean" and ordered[0] < ordered[-1] else []
                block = _block_of_few(ordered, len(kinds)) if len(sample) <= FEW_ROWS else _number_block(ordered)
                spec, blocks = _number_feature(column, cells, block, candidates)
                if kind == "history":  # a category in which every entity is steady must not magnify small changes
                    blocks[:, 1:3] = np.minimum(blocks[:, 1:3], blocks[-1, 1] / _LEAST_SPREAD_SHARE)
                found.append((spec, blocks))
        if kind not in ("history", "surprise"):  # having no earlier rows is not odd
            found.append((Spec(EMPTY, column), _empty_block(n_filled, len(cells) - n_filled)))
    found.extend(_pair_features(parents))
    specs = np.array([spec for spec, _ in found], np.int64)
    specs[1:, Spec._fields.index("start")] = np.cumsum([block.size for _, block in found[:-1]])
    return Features(len(kinds), specs, np.concatenate([block.ravel() for _, block in found]), _LINEAR_UP_TO)


def _settle_booleans(sample: np.ndarray, kinds: Sequence[str]) -> list[str]:
    """A few yes/no columns are categories. Many describe a row together, as numbers do, so distances must see them."""
    booleans = (sample[:, column] for column, kind in enumerate(kinds) if kind == "boolean")
    if sum(np.fmin.reduce(cells) < np.fmax.reduce(cells) for cells in booleans) > FEW_COLUMNS:
        return list(kinds)
    return ["category" if kind == "boolean" else kind for kind in kinds]


def _beyond_yes_and_no(column: int, cells: np.ndarray) -> Iterator[_Feature]:
    """How far a cell is above 1 or below 0. A count that never passed 1 in training looks like a yes/no column."""
    low, high = np.fmin.reduce(cells, initial=0), np.fmax.reduce(cells, initial=1)
    yield Spec(NUMBER, column), np.array([high, 1, 0, low, high])
    yield Spec(NUMBER, column), np.array([low, 0, 1, low, high])


def _quantiles(ordered: np.ndarray) -> tuple[float, ...]:
    """The 5th, 10th, 50th, 90th and 95th percentiles, rounded inwards so that one wild value in a few sets none."""
    last = len(ordered) - 1
    outer, inner = (-(-last // 20), -(-last // 10)) if last > 2 else (0, 0)
    median = ordered[last // 2] / 2 + ordered[-(-last // 2)] / 2
    return ordered[outer], ordered[inner], median, ordered[last - inner], ordered[last - outer]


def _number_block(ordered: np.ndarray) -> np.ndarray:
    low, lower, centre, upper, high = _quantiles(ordered)
    spread = (upper / 2 - lower / 2) / _DECILE_SIGMAS or _deviation(ordered)
    factor = 1 / max(spread or abs(centre) or 1, 1e-300)
    return np.array([centre, factor, factor, low, high])


def _block_of_few(ordered: np.ndarray, n_columns: int) -> np.ndarray:
    """Scaled by the whole range, unless one value lies farther from the rest than chance would put it in any column.

    Among n values, chance makes the range over r times that of the closest n - 1 about once in r ** (n - 2).
    """
    block = _number_block(ordered)
    if len(ordered) < 3 or ordered[0] == ordered[-1]:
        return block
    ends = ordered[[0, -1]], ordered[[0, -2]], ordered[[1, -1]]
    whole, *partial = (float(high / 2 - low / 2) for low, high in ends)
    ratio = (_LONG_ODDS * n_columns) ** (1 / (len(ordered) - 2))
    reach = min(whole, min(partial) * max(1, ratio / _FLAGGED_RANGES) or whole)
    block[1:3] = _DECILE_SIGMAS / max(reach, 1e-300)
    if reach < whole:
        block[3:] = ends[1 + np.argmin(partial)]
    return block


def _deviation(ordered: np.ndarray) -> float:
    """The standard deviation, for a column that is mostly one value. No square overflows, whatever the units."""
    reach = ordered[-1] / 2 - ordered[0] / 2
    return reach and (ordered / reach - ordered[0] / reach).std() * reach


def _time_features(column: int, ordered: np.ndarray) -> Iterator[_Feature]:
    """Time is meant to move on, so the date counts only in years, and a cycle only once training has seen it repeat."""
    low, lower, centre, upper, high = _quantiles(ordered)
    factor = 1 / max(upper - lower, 365 * DAY_SECONDS)
    yield Spec(DATE, column), np.array([centre, factor, factor, low, high])
    is_clock = ordered[0] >= 0 and ordered[-1] < DAY_SECONDS
    for kind, unit, cycle in ((HOUR, HOUR_SECONDS, 24), (WEEKDAY, DAY_SECONDS, 7)):
        if high - low >= 1.5 * unit * cycle or (is_clock and kind == HOUR):
            counts = np.bincount((np.floor(ordered / unit) % cycle).astype(np.intp), minlength=cycle)
            if np.count_nonzero(counts) > 1:
                yield Spec(kind, column, cycle), _surprises(counts)


def _level_counts(codes: np.ndarray) -> np.ndarray:
    levels = int(np.fmax.reduce(codes, initial=-1)) + 1
    pieces = (codes[start : start + _COUNTED_AT_ONCE] for start in range(0, len(codes), _COUNTED_AT_ONCE))
    return np.sum([np.bincount(slots(piece, levels), minlength=levels + 1) for piece in pieces], axis=0)[:levels]


def _surprises(counts: np.ndarray) -> np.ndarray:
    """For each category and then for a new one, minus the log of the share of rows in categories at most as common.

    It is capped by the log of how much rarer than the commonest it is, so that even categories are all unsurprising.
    """
    counts = np.append(counts, 0)
    seen, ordered = np.maximum(counts, 1), np.sort(counts)
    as_rare = np.maximum(np.cumsum(ordered)[np.searchsorted(ordered, seen, "right") - 1], 1)
    surprises = np.log(np.minimum(max(counts.sum(), 1) / as_rare, seen.max() / seen))
    # The share of rows whose category was seen once is about how often a new one turns up.
    is_closed = np.count_nonzero(counts == 1) <= _CLOSED_SHARE * counts.sum()
    surprises[counts == 0] = max(surprises[-1] + _NEW_LEVEL_BONUS, _CLOSED_SURPRISE * is_closed)
    return surprises


def _empty_block(n_filled: int, n_empty: int) -> np.ndarray:
    fewer, more = sorted((n_filled, n_empty))
    gap = max(np.log(more / max(fewer, 1)), _LEAST_EMPTY_GAP)
    return np.array([0, gap] if n_filled >= n_empty else [gap, 0])


def _number_feature(column: int, cells: np.ndarray, block: np.ndarray, parents: list[dependence.Parent]) -> _Feature:
    """A number is judged within the category that explains it, if one does, and by the overall ``block`` otherwise."""
    if not parents:
        return Spec(NUMBER, column), block[None]
    filled = ~np.isnan(cells)
    cells = cells[filled]
    with np.errstate(over="ignore"):
        steady = np.arcsinh(((cells - block[0]) * block[1]).clip(-30, 30))
    if not (parent := dependence.parent_of_number(steady, filled, parents)):
        return Spec(NUMBER, column), block[None]
    blocks = _number_blocks_by_level(cells, parent.slots[filled], parent.levels, block)
    return Spec(NUMBER, column, 0, parent.column, parent.levels), blocks


def _pair_features(parents: list[dependence.Parent]) -> Iterator[_Feature]:
    for child, parent, counts in dependence.related_categories(parents):
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        surprises = np.pad(np.log(np.maximum(expected / np.maximum(counts, 1), 1)), (0, 1))
        yield Spec(LEVEL, child.column, counts.shape[1], parent.column, counts.shape[0]), surprises


def _number_blocks_by_level(cells: np.ndarray, codes: np.ndarray, levels: int, overall: np.ndarray) -> np.ndarray:
    """Each side of a category's median gets its own scale, as amounts are skewed. Small ones keep the overall block."""
    blocks = np.tile(overall, (levels + 1, 1))
    counts = np.bincount(codes, minlength=levels + 1)
    groups = np.split(cells[np.argsort(codes.astype(np.uint16), kind="stable")], np.cumsum(counts)[:-1])
    known = np.flatnonzero(counts[:levels] >= dependence.FEWEST_LEVEL_ROWS)
    if len(known):
        ordered = [np.sort(groups[level]) for level in known]
        low, lower, centre, upper, high = np.transpose([_quantiles(group) for group in ordered])
        sides = np.array([upper - centre, centre - lower]) / _DECILE_SIGMAS
        sides = 0.75 * sides + 0.25 * sides[::-1]  # a side on which most rows tie still needs a scale
        pooled = np.median(sides) or 1 / overall[1]
        for index in np.flatnonzero(upper == lower):
            sides[:, index] = max(_deviation(ordered[index]), _LEAST_SPREAD_SHARE * pooled)
        scales = sides + (pooled - sides) * (_POOLED_ROWS / (counts[known] + _POOLED_ROWS))
        blocks[known] = np.transpose([centre, *(1 / np.maximum(scales, 1e-300)), low, high])
    return blocks
