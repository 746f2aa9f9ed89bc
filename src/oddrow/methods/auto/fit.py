"""Fits the default method on a bounded sample, so that the cost hardly grows with the table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from oddrow.columns.layout import Layout
from oddrow.columns.population import Population
from oddrow.errors import OddrowError
from oddrow.methods.auto.component import LEAD_WEIGHT, Block, Component, Sample, in_blocks
from oddrow.methods.auto.components.cells import fit_odd_cells
from oddrow.methods.auto.components.constants import fit_constants
from oddrow.methods.auto.components.distance import fit_distances
from oddrow.methods.auto.features import Features
from oddrow.methods.auto.model import AutoModel
from oddrow.methods.auto.repeats import Repeats
from oddrow.methods.auto.rules.broken import BrokenRules
from oddrow.methods.auto.rules.fit import fit_rules
from oddrow.methods.auto.steering import Names, Steering, read_steering
from oddrow.methods.auto.tiles import AMOUNT, DATE, Spec
from oddrow.methods.auto.usual import fit_features
from oddrow.methods.model import STANDS_CLEAR, Fit
from oddrow.neighbors.reference import TILE_ROWS
from oddrow.runtime.arrays import sort_rows

# Each gives the components of its kind that suit a table, which may be none.
COMPONENTS: tuple[Callable[[Sample], Sequence[Component]], ...] = (fit_distances, fit_odd_cells, fit_constants)

# Enough rows to place a 99th percentile well, and fewer of a wide table, down to twenty beyond that percentile.
_SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS = 32_768, 2048, 1 << 21
_THRESHOLD = 4.5  # pure noise passes it in under one row of 200
_TYPICAL_ROWS = 256  # their mean is within a tenth of a standard deviation of the sample's

_PLAIN, _BOTH, _AMONG_PEERS, _CELL_ONLY, _CONSTANT = range(5)


def fit_default_method(
    layout: Layout,
    rows: Population,
    seed: int,
    *,
    weight: Mapping[str, float] | None = None,
    only_high: Names = None,
    only_low: Names = None,
) -> Fit:
    counts = {index: one.counts for index, one in enumerate(layout.schema.columns) if one.role == "category"}
    fit = fit_auto(rows, layout.kinds, counts, read_steering(layout, weight, only_high, only_low))
    assert isinstance(fit.model, AutoModel)
    return fit._replace(layout=layout.needing(rules.used_columns if (rules := fit.model.broken_rules) else ()))


def fit_auto(
    rows: Population, kinds: Sequence[str], counts: Mapping[int, np.ndarray] = {}, steering: Steering | None = None
) -> Fit:
    """Each column is a "number", "boolean", "category" or "time", or a kind from history or from keys.

    ``counts`` has a category column's rows for each code, over the whole table, so that only a new category is new.
    """
    if not rows.n_rows * rows.n_columns:
        raise OddrowError("there is nothing to fit: the table has no rows or no usable column")
    values = rows.sample(int(np.clip(_SAMPLE_CELLS // rows.n_columns, _FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS)))
    values[np.isinf(values)] = np.nan
    steering = steering or Steering.neutral(rows.n_columns)
    threshold = _THRESHOLD * (1 + 2 / len(values) ** 0.5)  # few rows give an uncertain scale
    # A rule must flag its row even in the very middle of the bulk, whose score is then about -1.
    rules = fit_rules(rows, values, kinds)
    broken = BrokenRules.of(rules, steering, (threshold + 1 - LEAD_WEIGHT) / LEAD_WEIGHT) if rules else None
    sample = _described(fit_features(values, kinds, counts, steering), values, kinds, broken, steering, threshold)
    components = (*(one for fit in COMPONENTS for one in fit(sample)), *filter(None, [broken]))
    model = AutoModel(sample.rows.features, components, LEAD_WEIGHT)
    measured = np.empty((len(components), len(values)))

    def measure(some: slice) -> None:
        measured[:, some] = model.measure(sample.rows.part(some))

    in_blocks(measure, len(values), len(model.features))
    typical = sample.rows.part(slice(0, _TYPICAL_ROWS))
    model = replace(model, components=tuple(map(lambda one, own: one.calibrated(own, typical), components, measured)))
    return Fit(model, threshold, STANDS_CLEAR, scores=rows.in_table_order(model.combined(np, list(measured))))


def _described(
    features: Features,
    rows: np.ndarray,
    kinds: Sequence[str],
    rules: BrokenRules | None,
    steering: Steering,
    threshold: float,
) -> Sample:
    """The sampled ``rows`` with their features, which are put in the order of their uses."""
    tiles = features.tiles(rows)
    ranges = (tiles.max(axis=0).max(axis=1) - tiles.min(axis=0).min(axis=1)).astype(np.float64)
    repeats = Repeats.of(rules, features)
    uses = _uses(features.fields(), kinds, ranges, repeats.copies(features, rows, tiles) if repeats else [])
    order = np.argsort(uses, kind="stable")
    _, both, peers, cell_only, constant = np.searchsorted(uses[order], range(_CONSTANT + 1)).tolist()
    features, tiles = replace(features, specs=features.specs[order]), tiles.take(order, axis=1)
    repeats = Repeats.of(rules, features)
    block = Block(rows, features, tiles, repeats.cleared(rows, tiles) if repeats else tiles)
    sizes = np.abs(tiles[:, :constant].transpose(1, 0, 2), order="C").reshape(constant, len(tiles) * TILE_ROWS)
    return Sample(
        block,
        kinds,
        sizes=sort_rows(sizes[:, : len(rows)]),
        ranges=ranges[order[:constant]],
        plain=slice(0, peers),
        among_peers=slice(both, cell_only),
        weights=steering.weights[block.features.columns],
        threshold=threshold,
    )


def _uses(specs: Spec, kinds: Sequence[str], ranges: np.ndarray, copies: Sequence[int]) -> np.ndarray:
    # Distances would put every row of a small but honest group, such as the purchases abroad, above the real oddities.
    is_number = specs.is_scaled & np.isin(kinds, ("number", "boolean"))[specs.column] & ~np.isin(specs.column, copies)
    among_peers = (specs.kind == AMOUNT) | (specs.parent >= 0)
    has_twin = np.isin(specs.column, specs.column[is_number & among_peers & (ranges > 0)])
    cases = [(ranges == 0) | (specs.kind == DATE), ~is_number, among_peers, has_twin]
    return np.select(cases, [_CONSTANT, _CELL_ONLY, _AMONG_PEERS, _PLAIN], _BOTH)
