"""The table of methods. To add one, write its model and its fit, add a row to ``METHODS`` and name it in ``Model``."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from oddrow.columns.layout import Layout
from oddrow.density.dbscan import fit_dbscan
from oddrow.density.lof import DEFAULT_THRESHOLD, fit_lof
from oddrow.detector.explanation import Explanation
from oddrow.detector.threshold import Cut, cut_above
from oddrow.errors import OddrowError
from oddrow.forest.grow import ForestSettings, grow_forest
from oddrow.forest.score import anomaly_score
from oddrow.methods.auto.fit import fit_auto
from oddrow.methods.auto.model import AutoModel
from oddrow.methods.auto.reasons import auto_reasons
from oddrow.methods.auto.score import auto_contributions, auto_scores
from oddrow.methods.classic.encoder import Encoder, fit_encoder
from oddrow.methods.classic.models import DistanceModel, ForestModel
from oddrow.methods.classic.scales import ColumnScales, fit_scales
from oddrow.runtime.progress import listener
from oddrow.text.escaping import quoted

_STANDS_CLEAR = "rows that stand clear of the rest"
_FARTHEST = 1e100  # once scaled; beside more, the squares of ordinary distances vanish
_DEFAULT_K, _DEFAULT_MIN_SAMPLES = 20, 5


@dataclass(frozen=True, eq=False)
class DefaultModel:
    """The ``auto`` method, behind the same members as the textbook models."""

    auto: AutoModel

    @property
    def n_columns(self) -> int:
        return self.auto.n_columns

    def score(self, values: np.ndarray) -> np.ndarray:
        """One score for each row, which does not depend on the other rows."""
        return auto_scores(self.auto, values)

    def contributions(self, values: np.ndarray) -> np.ndarray:
        """One number for each cell; positive means to blame."""
        return auto_contributions(self.auto, values)

    def reasons(self, rows: Explanation) -> tuple[np.ndarray, list[str]]:
        """For each row, the column most to blame and a sentence."""
        return auto_reasons(self.auto, rows)

    def usual(self, rows: Explanation, row: int, column: int) -> tuple[float, float, int | None]:
        """The ends of a number's or a time's usual range, and the category column that they depend on, if any."""
        return self.auto.features.usual_range(column, rows.values, row)


# Also the allow-list of the model file: only these classes, and those that their fields name, are ever loaded.
Model = DefaultModel | ForestModel | DistanceModel


class Fit(NamedTuple):
    model: Model
    scores: np.ndarray  # of the training rows
    cut: Cut  # the method's default
    picked: Mapping[str, Any] = {}  # the settings that were left to the data


def _fit_default(layout: Layout, values: np.ndarray, seed: int) -> Fit:
    model, scores = fit_auto(values, layout.kinds, seed)
    return Fit(DefaultModel(model), scores, Cut(float(model.threshold), _STANDS_CLEAR))


def _fit_forest(layout: Layout, values: np.ndarray, seed: int, *, trees: int, **settings: Any) -> Fit:
    encoder = fit_encoder(layout.extended, values)
    features = encoder.features(values)
    forest = grow_forest(features, ForestSettings(n_trees=trees, **settings), seed)
    scores = anomaly_score(forest, features)
    # A row stands clear when it is far out in the scores' own tail, or its path is under 45% of the median row's.
    # The second rule takes over where the tail is so long that the first would ask for a score near 1.
    median, upper = np.quantile(scores, [0.5, 0.9])
    cut = cut_above(max(0.5, min(upper + 2 * (upper - median), median**0.45)), _STANDS_CLEAR)
    model = ForestModel(encoder, *_novelty_rule(layout, scores, cut), forest)
    return Fit(model, scores, cut, {"sample_size": forest.sample_size})


def _fit_lof(
    layout: Layout, values: np.ndarray, seed: int, *, k: int | Sequence[int] | None, metric: str, scale: str
) -> Fit:
    # With k near the row count every row has the same neighbours, and an outlier looks like the rest.
    k = k or max(1, min(_DEFAULT_K, len(values) // 4))
    k = tuple(map(int, k)) if isinstance(k, Sequence) else k
    if (largest := np.max(k)) >= len(values):
        raise OddrowError(f"lof needs more rows than k = {largest}, and there are {len(values):,}; lower k or add rows")
    encoder, scales, features = scaled_features(layout, values, scale)
    lof = fit_lof(features, k, metric)
    scores, cut = lof.training_scores, cut_above(DEFAULT_THRESHOLD, f"LOF above {DEFAULT_THRESHOLD}")
    return Fit(DistanceModel(encoder, *_novelty_rule(layout, scores, cut), scales, lof), scores, cut, {"k": k})


def _fit_dbscan(
    layout: Layout,
    values: np.ndarray,
    seed: int,
    *,
    eps: float | None,
    min_samples: int | None,
    metric: str,
    scale: str,
) -> Fit:
    min_samples = min_samples or min(_DEFAULT_MIN_SAMPLES, (len(values) + 1) // 2)
    if min_samples > len(values):
        raise OddrowError(f"min_samples = {min_samples} is more than the {len(values):,} rows; lower it or add rows")
    encoder, scales, features = scaled_features(layout, values, scale)
    if eps is None:
        from oddrow.density.sweep import suggest_eps

        eps = suggest_eps(features, min_samples, metric)
        listener().note(f"Picked eps = {eps:g} from the distances between rows; `oddrow sweep` compares others.")
    dbscan = fit_dbscan(features, eps, min_samples, metric)
    scores, cut = dbscan.training_scores, cut_above(eps, f"noise at eps {eps:g}")
    model = DistanceModel(encoder, *_novelty_rule(layout, scores, cut), scales, dbscan)
    return Fit(model, scores, cut, {"eps": eps, "min_samples": min_samples})


def scaled_features(layout: Layout, values: np.ndarray, scale: str) -> tuple[Encoder, ColumnScales, np.ndarray]:
    encoder = fit_encoder(layout.extended, values)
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


def _novelty_rule(layout: Layout, scores: np.ndarray, cut: Cut) -> tuple[np.ndarray, float]:
    open_ended = [column.role == "category" and (column.counts == 1).any() for column in layout.extended.columns]
    return np.array(open_ended, bool), max(math.nextafter(scores.max(), math.inf), cut.threshold)


class Method(NamedTuple):
    title: str
    fit: Callable[..., Fit]  # (layout, values, seed, **settings)
    defaults: Mapping[str, Any]  # every setting that it takes; None leaves one to the data


_FOREST = {"trees": 100, "sample_size": 256}
_DISTANCE = {"metric": "euclidean", "scale": "robust"}
METHODS = {
    "auto": Method("the default detector", _fit_default, {}),
    "forest": Method("Isolation Forest", _fit_forest, _FOREST),
    "robust": Method("noise-robust Isolation Forest", partial(_fit_forest, split="unbalanced"), _FOREST),
    "extended": Method("Extended Isolation Forest", _fit_forest, {**_FOREST, "extension_level": "full"}),
    "lof": Method("Local Outlier Factor", _fit_lof, {"k": None, **_DISTANCE}),
    "dbscan": Method("DBSCAN", _fit_dbscan, {"eps": None, "min_samples": None, **_DISTANCE}),
}
