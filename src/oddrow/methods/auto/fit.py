"""Fits the default method on a bounded sample, so that the cost hardly grows with the table."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from oddrow.columns.layout import Layout
from oddrow.errors import OddrowError
from oddrow.methods.auto.component import Block, Component, Sample, in_blocks
from oddrow.methods.auto.components.cells import fit_odd_cells
from oddrow.methods.auto.components.constants import fit_constants
from oddrow.methods.auto.components.distance import fit_distances
from oddrow.methods.auto.features import DATE, NUMBER, Spec
from oddrow.methods.auto.model import AutoModel
from oddrow.methods.auto.usual import FEW_COLUMNS, fit_features
from oddrow.methods.model import STANDS_CLEAR, Fit

# Each gives the components of its kind that suit a table, which may be none.
COMPONENTS: tuple[Callable[[Sample], Sequence[Component]], ...] = (fit_distances, fit_odd_cells, fit_constants)

# Enough rows to place a 99th percentile well, and fewer of a wide table, down to twenty beyond that percentile.
_SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS = 32_768, 2048, 1 << 22
_THRESHOLD = 4.5  # pure noise passes it in under one row of 200
_TYPICAL_ROWS = 256  # their mean is within a tenth of a standard deviation of the sample's
_MOST_SETTINGS, _USUAL_SETTING_SHARE = 5, 0.9

_MEASURED, _CELL_ONLY, _CONSTANT = range(3)


def fit_default_method(layout: Layout, values: np.ndarray, seed: int) -> Fit:
    return fit_auto(values, layout.kinds, seed)


def fit_auto(values: np.ndarray, kinds: Sequence[str], seed: int) -> Fit:
    """Each column is a "number", "boolean", "category" or "time", or a kind from history."""
    if not values.size:
        raise OddrowError("there is nothing to fit: the table has no rows or no usable column")
    random = np.random.default_rng(seed)
    sampled = _draw_sample(len(values), values.shape[1], random)
    sample = _described(values, values[sampled], kinds, random)
    features, components = sample.rows.features, tuple(one for fit in COMPONENTS for one in fit(sample))
    model = AutoModel(features, components, 1 - sum(component.weight for component in components))
    measured, scores = np.empty((len(components), len(values))), np.empty(len(values))

    def measure(rows: slice) -> None:
        measured[:, rows] = model.measure(Block.of(values[rows], features))

    def combine(rows: slice) -> None:
        scores[rows] = model.combined(np, list(measured[:, rows]))

    in_blocks(measure, len(values), len(features), "Scoring")
    typical = Block.of(sample.rows.values[random.permutation(len(sample.rows.values))[:_TYPICAL_ROWS]], features)
    calibrated = (one.calibrated(own[sampled], typical) for one, own in zip(components, measured, strict=True))
    model = replace(model, components=tuple(calibrated))
    in_blocks(combine, len(values), 1)
    return Fit(model, sample.threshold, STANDS_CLEAR, scores=scores)


def _described(values: np.ndarray, rows: np.ndarray, kinds: Sequence[str], random: np.random.Generator) -> Sample:
    """The sampled ``rows`` with their features, which are put in the order of their uses."""
    features = fit_features(values, rows, kinds)
    tiles = features.tiles(rows)
    ranges = (tiles.max(axis=0).max(axis=1) - tiles.min(axis=0).min(axis=1)).astype(np.float64)
    uses = _uses(features.fields(), _with_settings(rows, kinds), ranges)
    order = np.argsort(uses, kind="stable")
    n_measured, n_varied = np.searchsorted(uses[order], [_CELL_ONLY, _CONSTANT]).tolist()
    block = Block(rows, replace(features, specs=features.specs[order]), tiles.take(order, axis=1))
    threshold = _THRESHOLD * (1 + 2 / len(rows) ** 0.5)  # few rows give an uncertain scale
    return Sample(block, kinds, ranges[order[:n_varied]], n_measured, threshold, random)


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
    return np.select([(ranges == 0) | (specs.kind == DATE), is_measured], [_CONSTANT, _MEASURED], _CELL_ONLY)
