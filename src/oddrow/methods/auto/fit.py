"""Fits the default method on a bounded sample, so that the cost hardly grows with the table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oddrow.errors import OddrowError
from oddrow.methods.auto.features import DATE, EMPTY, LEVEL, NUMBER, Spec
from oddrow.methods.auto.model import AutoModel, Witnesses
from oddrow.methods.auto.score import evidence, in_blocks, verdicts
from oddrow.methods.auto.usual import FEW_COLUMNS, FEW_ROWS, fit_features
from oddrow.neighbors.reference import TILE_ROWS, References, build_references, by_row
from oddrow.runtime.arrays import sort_rows
from oddrow.runtime.threads import one_blas_thread, run_chunks

_SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS = 32_768, 2048, 1 << 22
_REFERENCES, _GROUPS = 512, 16
_SCOUTS, _SCOUT_GROUPS = 256, 32
_CORE_SHARE, _NEIGHBOUR_SHARE = 0.65, 0.9  # of the sample, after the rows farthest from the scouts are left out
_MOST_AXES, _AXIS_ROWS, _AXIS_CELLS = 32, 8192, 1 << 20
_LEAST_VARIANCE, _OVERFIT_MARGIN = 0.05, 3.0
_TYPICAL_RANGE, _RANGE_LIMITS = 5.0, (2.0, 20.0)
_TENTH, _HUNDREDTH = np.log(10), np.log(100)  # the surprise of a feature's 90th and 99th percentiles
_NORMAL_TOP, _NORMAL_STEP = 2.29, 0.65  # a normal column's 99th percentile once tamed, and how far the 90th is below it
_SPARSE_SLOPE = 1.25
_PLAIN_MARGIN = 3.0
_LEAST_SPREADS = np.array([0.25, 0.25, 1.5])
_THRESHOLD = 4.5
_TYPICAL_ROWS = 256
_MOST_SETTINGS, _USUAL_SETTING_SHARE = 5, 0.9

_MEASURED, _CELL_ONLY, _GUARD = range(3)


def fit_auto(values: np.ndarray, kinds: Sequence[str], seed: int) -> tuple[AutoModel, np.ndarray]:
    """The model and its scores. Each column is a "number", "boolean", "category" or "time", or a kind from history."""
    if not values.size:
        raise OddrowError("there is nothing to fit: the table has no rows or no usable column")
    random = np.random.default_rng(seed)
    sampled = _draw_sample(len(values), values.shape[1], random)
    model, typical = _fit_witnesses(values, values[sampled], kinds, random)
    found, scores = np.empty((4, len(values))), np.empty(len(values))

    def hear(rows: slice) -> None:
        found[:, rows] = evidence(model, values[rows])

    def judge(rows: slice) -> None:
        scores[rows] = verdicts(model, found[:, rows])

    in_blocks(hear, len(values), len(model.features), "Scoring")
    model = _calibrated(model, found[:3, sampled], typical)
    in_blocks(judge, len(values), 1)
    return model, scores


def _fit_witnesses(
    values: np.ndarray, sample: np.ndarray, kinds: Sequence[str], random: np.random.Generator
) -> tuple[AutoModel, np.ndarray]:
    """A model whose witnesses are not yet on one scale, and the tiles of some typical rows."""
    n_rows = len(sample)
    features = fit_features(values, sample, kinds)
    tiles = features.tiles(sample)
    ranges = (tiles.max(axis=0).max(axis=1) - tiles.min(axis=0).min(axis=1)).astype(np.float64)
    uses = _uses(features.fields(), _with_settings(sample, kinds), ranges)
    order = np.argsort(uses, kind="stable")
    n_measured, n_varied = np.searchsorted(uses[order], [_CELL_ONLY, _GUARD])
    features, tiles = replace(features, specs=features.specs[order]), tiles.take(order[:n_varied], axis=1)

    # The wider a number's range, the more its distances come from a few wild but harmless rows, and the less it counts.
    weights = np.sqrt(_TYPICAL_RANGE / ranges[order[:n_measured]].clip(*_RANGE_LIMITS))
    core, neighbours = _choose_references(tiles, n_rows, weights, random)
    floors, slopes = _cell_scales(features.fields(slice(n_varied)), n_measured, tiles, n_rows)
    empties = np.flatnonzero(features.specs[:n_varied, 0] == EMPTY).astype(np.int64)
    usual_empties = np.quantile((tiles[:, empties] > 0).sum(axis=1).ravel()[:n_rows], 0.99, method="lower")
    witnesses = Witnesses(core, neighbours, floors, slopes, empties, max(int(usual_empties), 2))
    guard_limits = _guard_limits(features.fields(slice(n_varied, None)))
    threshold = _THRESHOLD * (1 + 2 / n_rows**0.5)  # few rows give an uncertain scale
    model = AutoModel(features, witnesses, guard_limits, np.zeros(3), np.ones(3), np.zeros((3, n_varied)), threshold)
    return model, features.tiles(sample[random.permutation(n_rows)[:_TYPICAL_ROWS]])


def _calibrated(model: AutoModel, testimony: np.ndarray, typical: np.ndarray) -> AutoModel:
    medians, upper = np.quantile(testimony, [0.5, 0.9], axis=1, method="lower")
    n_rows = testimony.shape[1]
    if n_rows == 2:  # neither row is the odd one, though only one became a reference
        upper = testimony.max(axis=1)
    spreads = np.maximum(upper - medians, _LEAST_SPREADS)
    if 2 < n_rows <= FEW_ROWS:  # so few distances may agree by chance; the more features, the more they really vary
        spreads[:2] = spreads[:2].clip(model.witnesses.core.n_features**0.5 / (n_rows - 2))
    return replace(model, medians=medians, spreads=spreads, usual_parts=_usual_parts(model.witnesses, typical, medians))


def _draw_sample(n_rows: int, n_columns: int, random: np.random.Generator) -> slice | np.ndarray:
    size = _SAMPLE_ROWS
    while size > _FEWEST_SAMPLE_ROWS and size * n_columns > _SAMPLE_CELLS:
        size //= 2
    return slice(None) if n_rows <= size else np.sort(random.choice(n_rows, size, False, shuffle=False))


def _with_settings(sample: np.ndarray, kinds: Sequence[str]) -> Sequence[str]:
    """Marks the numbers that are one of a few settings, nearly always the same one, such as an insurance excess.

    Like yes/no columns, a few of them mark honest groups, while many describe a row together.
    """

    def is_setting(cells: np.ndarray) -> bool:
        counts = np.unique(cells[cells == cells], return_counts=True)[1]
        return 1 < len(counts) <= _MOST_SETTINGS and counts.max() >= _USUAL_SETTING_SHARE * counts.sum()

    first = np.sort(sample[:64], axis=0)
    with_few = np.flatnonzero((first[1:] > first[:-1]).sum(axis=0) < _MOST_SETTINGS)  # spares most columns a sort
    found = [column for column in with_few.tolist() if kinds[column] == "number" and is_setting(sample[:, column])]
    if len(found) > FEW_COLUMNS:
        return kinds
    return ["setting" if column in found else kind for column, kind in enumerate(kinds)]


def _uses(specs: Spec, kinds: Sequence[str], ranges: np.ndarray) -> np.ndarray:
    # Distances would put every row of a small but honest group, such as the purchases abroad, above the real oddities.
    is_measured = (specs.kind == NUMBER) & np.isin(kinds, ("number", "boolean"))[specs.column]
    return np.select([(ranges == 0) | (specs.kind == DATE), is_measured], [_GUARD, _MEASURED], _CELL_ONLY)


def _guard_limits(specs: Spec) -> np.ndarray:
    # A date must be 14 years away, or 14 times the period that most training rows cover.
    # A new category is no surprise where all were seen once, nor a new pair of categories that are both rare.
    return np.select([specs.kind == DATE, specs.kind < LEVEL, specs.parent >= 0], [6, 0, 3], 1).astype(np.float32)


def _choose_references(
    tiles: np.ndarray, n_rows: int, weights: np.ndarray, random: np.random.Generator
) -> tuple[References, References]:
    """The core and the neighbours. Odd rows are kept out of both, or a cluster of them would vouch for itself."""

    def rows(numbers: np.ndarray) -> np.ndarray:
        return tiles[numbers // TILE_ROWS, : len(weights), numbers % TILE_ROWS].astype(np.float64)

    def least_odd(share: float, count: int) -> np.ndarray:
        shuffled = random.permutation(n_rows)
        return rows(shuffled[oddness[shuffled] <= np.quantile(oddness, share, method="lower")][:count])

    scouts = build_references(rows(random.permutation(n_rows)[:_SCOUTS]), _SCOUT_GROUPS, weights)
    oddness = _distances(scouts, tiles)[:n_rows]
    core = build_references(least_odd(_CORE_SHARE, _REFERENCES), _GROUPS, weights)
    ordinary = least_odd(_NEIGHBOUR_SHARE, np.clip(_AXIS_CELLS // max(1, len(weights)), _REFERENCES, _AXIS_ROWS))
    with one_blas_thread():
        return core, build_references(ordinary[:_REFERENCES], _GROUPS, weights, *_whitening(ordinary * weights))


def _distances(references: References, tiles: np.ndarray) -> np.ndarray:
    results = np.empty((len(tiles), TILE_ROWS))

    def measure_block(rows: slice) -> None:
        block = slice(rows.start // TILE_ROWS, rows.stop // TILE_ROWS)
        results[block] = references.distances(tiles[block])

    in_blocks(measure_block, len(tiles) * TILE_ROWS, 2 * tiles.shape[1])
    return results.ravel()


def _whitening(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The main axes of the rows, and the share to take off each so that none stands out from the remaining ones."""
    centred = rows - rows.mean(axis=0)
    n_rows, n_features = rows.shape
    if not centred.any():
        return np.empty((0, n_features)), np.empty(0)
    is_tall = n_rows >= n_features
    squares, vectors = np.linalg.eigh(centred.T @ centred if is_tall else centred @ centred.T)
    squares, vectors = np.append(squares[::-1].clip(0), 0), vectors[:, ::-1]
    kept = min(_MOST_AXES, n_rows // 8, np.count_nonzero(squares > 1e-9 * squares[0]))
    axes = vectors[:, :kept] if is_tall else centred.T @ vectors[:, :kept] / np.sqrt(squares[:kept])
    # Without a floor, noise would be blown up; with few rows, fresh ones would all look odd beside the training rows.
    floor = squares.sum() * (_LEAST_VARIANCE / n_features + _OVERFIT_MARGIN / n_rows)
    return axes.T, 1 - np.sqrt((squares[kept] + floor) / (squares[:kept] + floor))


def _cell_scales(specs: Spec, n_measured: int, tiles: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """For each feature, where it starts to be surprising and how fast the surprise, in nats, grows from there.

    Its own tail is extended in a straight line through its 90th and 99th percentiles, so a long tail in one feature
    does not drown the others. A feature that is mostly 0, or not a number, is in about those units already.
    """
    n_features = tiles.shape[1]
    sizes = np.abs(tiles.transpose(1, 0, 2), order="C").reshape(n_features, len(tiles) * TILE_ROWS)[:, :n_rows]
    sort_rows(sizes)
    middle, upper, top = sizes[:, (np.array([0.5, 0.9, 0.99]) * n_rows).clip(0, max(0, n_rows - 4)).astype(int)].T
    is_sparse = (middle == 0) | (specs.kind != NUMBER)
    top = np.maximum(top, np.where(is_sparse, _HUNDREDTH / _SPARSE_SLOPE, _NORMAL_TOP))
    slopes = np.where(is_sparse, _SPARSE_SLOPE, (_HUNDREDTH - _TENTH) / np.maximum(top - upper, _NORMAL_STEP))
    # Among k features, a surprise of log k is to be expected. A plain number has two more witnesses, so needs more.
    is_plain = (np.arange(n_features) < n_measured) & (specs.parent < 0)
    expected = max(_TENTH, np.log(max(1, n_features)) + 0.5) + _PLAIN_MARGIN * is_plain
    return (top + (expected - _HUNDREDTH) / slopes).astype(np.float32), slopes.astype(np.float32)


def _usual_parts(witnesses: Witnesses, tiles: np.ndarray, medians: np.ndarray) -> np.ndarray:
    """Each witness's median, split among the features as its testimony on some typical rows is."""
    parts = np.zeros((3, len(witnesses.cell_floors)))

    def add_up(start: int, stop: int) -> None:
        for index in range(start, stop):
            references = (witnesses.core, witnesses.neighbours)[index]
            parts[index, : references.n_features] = references.gaps(tiles).sum(axis=0, dtype=np.float64)

    run_chunks(add_up, 2, item_ns=5 * tiles.size)
    parts[2] = by_row(witnesses.cell_surprises(tiles)[0]).sum(axis=0)
    return parts * (medians / np.maximum(parts.sum(axis=1), 1e-9))[:, None]
