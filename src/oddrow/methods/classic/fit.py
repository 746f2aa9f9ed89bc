"""Fits the forests, LOF and DBSCAN to a table's values, and gives each its default cut."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oddrow.columns.layout import Layout
from oddrow.columns.population import Population
from oddrow.density.lof import DEFAULT_THRESHOLD, fit_lof
from oddrow.density.noise import fit_dbscan
from oddrow.errors import OddrowError
from oddrow.forest.grow import ForestSettings, grow_forest
from oddrow.forest.score import anomaly_score
from oddrow.methods.classic.encoder import Encoder, Extent, fit_encoder, with_fences
from oddrow.methods.classic.models import DistanceModel, ForestModel
from oddrow.methods.classic.scales import ColumnScales, fit_scales
from oddrow.methods.model import STANDS_CLEAR, Fit
from oddrow.runtime.progress import listener
from oddrow.text.escaping import quoted

_FARTHEST = 1e100  # once scaled; beside more, the squares of ordinary distances vanish
_DEFAULT_K, _DEFAULT_MIN_SAMPLES = 20, 5
_FOREST_ROWS = 32_768  # more than the default forest's trees draw between them
_SAMPLES_APART = 4  # times a tree's own sample, so that large ones still differ from each other
_THRESHOLD_ROWS = 8192  # enough to find the 90th percentile of the scores within a third of a percent of the rows
_HIGHEST = np.array([math.nextafter(1, 0)])  # that a forest can score


def fit_forest_method(layout: Layout, rows: Population, seed: int, *, trees: int, **settings: Any) -> Fit:
    sample = rows.sample(max(min(_FOREST_ROWS, rows.largest_sample), _SAMPLES_APART * settings["sample_size"]))
    is_whole = len(sample) == rows.n_rows
    encoder = fit_encoder(layout.extended, sample, None if is_whole else rows.fold(Extent.of, Extent.merged))
    encoder = with_fences(encoder, layout.extended, sample)
    features = encoder.features(sample)
    forest = grow_forest(features, ForestSettings(n_trees=trees, **settings), seed)
    scores = anomaly_score(forest, features if is_whole else features[:_THRESHOLD_ROWS])
    # A row stands clear when it is far out in the scores' own tail, or its path is under 45% of the median row's.
    # The second rule takes over where the tail is so long that the first would ask for a score near 1.
    median, upper = np.quantile(scores, [0.5, 0.9])
    cut = _above(max(0.5, min(upper + 2 * (upper - median), median**0.45)))
    model = ForestModel(encoder, *_novelty_rule(layout, scores if is_whole else _HIGHEST, cut), forest)
    scores = model.with_novelties(scores, sample[: len(scores)])
    return Fit(model, cut, STANDS_CLEAR, {"sample_size": forest.sample_size}, rows.in_table_order(scores))


def fit_robust_method(layout: Layout, rows: Population, seed: int, **settings: Any) -> Fit:
    return fit_forest_method(layout, rows, seed, split="unbalanced", **settings)


def fit_lof_method(
    layout: Layout, rows: Population, seed: int, *, k: int | Sequence[int] | None, metric: str, scale: str
) -> Fit:
    values = rows.whole()
    # With k near the row count every row has the same neighbours, and an outlier looks like the rest.
    k = k or max(1, min(_DEFAULT_K, len(values) // 4))
    k = tuple(map(int, k)) if isinstance(k, Sequence) else k
    if (largest := np.max(k)) >= len(values):
        raise OddrowError(f"lof needs more rows than k = {largest}, and there are {len(values):,}; lower k or add rows")
    encoder, scales, features = scaled_features(layout, values, scale)
    lof = fit_lof(features, k, metric)
    scores, cut = lof.training_scores, _above(DEFAULT_THRESHOLD)
    model = DistanceModel(encoder, *_novelty_rule(layout, scores, cut), scales, lof)
    return Fit(model, cut, f"LOF above {DEFAULT_THRESHOLD}", {"k": k}, scores)


def fit_dbscan_method(
    layout: Layout,
    rows: Population,
    seed: int,
    *,
    eps: float | None,
    min_samples: int | None,
    metric: str,
    scale: str,
) -> Fit:
    values = rows.whole()
    min_samples = min_samples or min(_DEFAULT_MIN_SAMPLES, (len(values) + 1) // 2)
    if min_samples > len(values):
        raise OddrowError(f"min_samples = {min_samples} is more than the {len(values):,} rows; lower it or add rows")
    encoder, scales, features = scaled_features(layout, values, scale)
    if eps is None:
        from oddrow.density.sweep import suggest_eps

        eps = suggest_eps(features, min_samples, metric)
        listener().note(f"Picked eps = {eps:g} from the distances between rows; `oddrow sweep` compares others.")
    dbscan = fit_dbscan(features, eps, min_samples, metric)
    scores, cut = dbscan.training_scores, _above(eps)
    model = DistanceModel(encoder, *_novelty_rule(layout, scores, cut), scales, dbscan)
    return Fit(model, cut, f"noise at eps {eps:g}", {"eps": eps, "min_samples": min_samples}, scores)


def scaled_features(layout: Layout, values: np.ndarray, scale: str) -> tuple[Encoder, ColumnScales, np.ndarray]:
    encoder = with_fences(fit_encoder(layout.extended, values), layout.extended)
    features = encoder.features(values)
    scales = fit_scales(features, scale)
    scaled = scales.apply(features)
    if max(scaled.max(), -scaled.min()) > _FARTHEST:
        # An empty cell is filled in from its column's range, so it may be as far out as the cell at fault.
        row, feature = np.unravel_index((abs(scaled) * ~np.isnan(values[:, encoder.sources])).argmax(), scaled.shape)
        raise OddrowError(
            f"column {quoted(layout.extended.names[encoder.sources[feature]])}, row {row + 1}: "
            f"{features[row, feature]:g} is too large to measure distances beside; correct that cell, or use "
            "--method auto"
        )
    return encoder, scales, scaled


def _novelty_rule(layout: Layout, scores: np.ndarray, cut: float) -> tuple[np.ndarray, float]:
    open_ended = [column.role == "category" and (column.counts == 1).any() for column in layout.extended.columns]
    return np.array(open_ended, bool), max(_above(scores.max()), cut)


def _above(score: float) -> float:
    """The threshold that leaves rows of exactly this score unflagged."""
    return math.nextafter(score, math.inf)
