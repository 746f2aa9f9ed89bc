"""scikit-learn's ``DBSCAN``, on oddrow's neighbour search."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from oddrow.density.clusters import find_clusters
from oddrow.density.explain import distance_shares
from oddrow.density.noise import DbscanModel, dbscan_scores, fit_dbscan
from oddrow.estimators.metric_parameters import effective_metric, fit_origin, new_rows, shifted, tagged
from oddrow.estimators.validation import is_count, require, validated, validated_weights
from oddrow.neighbors.distances import Metric
from oddrow.neighbors.index import build_index
from oddrow.runtime.threads import limit_threads


@dataclass(eq=False)
class _Fit:
    """A fit's own copy of its input, and what is worked out from that on first use."""

    rows: Any
    origin: np.ndarray | None
    eps: float
    min_samples: int
    metric: Metric
    weights: np.ndarray | None
    is_core: np.ndarray

    @cached_property
    def model(self) -> DbscanModel:
        return fit_dbscan(shifted(self.rows, self.origin), self.eps, self.min_samples, self.metric, self.weights)

    @cached_property
    def core_rows(self) -> np.ndarray:
        return np.flatnonzero(self.is_core)

    @cached_property
    def components(self) -> Any:
        return self.rows[self.core_rows] if len(self.core_rows) else np.empty((0, self.rows.shape[1]))


class DBSCAN(ClusterMixin, BaseEstimator):
    """DBSCAN: clusters are regions of dense rows, and rows outside them all are noise.

    It takes the place of ``sklearn.cluster.DBSCAN``, in memory linear in the rows, and adds an anomaly score.

    Parameters
    ----------
    eps : float, default=0.5
        Rows at this distance or nearer are neighbours.
    min_samples : int, default=5
        A core row has at least this many neighbours, or this much weight among them, itself included.
    metric : str or callable, default="euclidean"
        Any that scikit-learn takes, or "precomputed". Euclidean, Manhattan, Chebyshev and cosine are the fast ones.
    metric_params : dict, optional
        Further arguments of the metric.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        Matters only to a callable metric: "ball_tree" promises that it obeys the triangle inequality.
    leaf_size : int, default=30
        Accepted and unused.
    p : float, optional
        The power of the Minkowski metric; 2 by default.
    n_jobs : int or None, default=None
        The number of threads; None uses every core. Results do not depend on it.

    Attributes
    ----------
    labels_ : ndarray of shape (rows,)
        Each row's cluster, or -1 for noise.
    kinds_ : ndarray of shape (rows,)
        "core", "border" or "noise".
    core_sample_indices_ : ndarray
        The indexes of the core rows.
    components_ : ndarray or sparse matrix
        The core rows.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Set when ``X`` had column names.

    Examples
    --------
    >>> dbscan = DBSCAN(eps=1, min_samples=3).fit([[0], [1], [2], [9]])
    >>> dbscan.labels_.tolist(), dbscan.kinds_.tolist()
    ([0, 0, 0, -1], ['border', 'core', 'border', 'noise'])
    >>> dbscan.anomaly_score().tolist(), dbscan.anomaly_score([[-4]]).tolist()
    ([1.0, 1.0, 1.0, 7.0], [4.0])
    """

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X``, and keep a copy of them. ``y`` is ignored. Weights may be zero or negative."""
        require(self, "eps", isinstance(self.eps, Real) and self.eps > 0, "a float above 0")
        require(self, "min_samples", is_count(self.min_samples), "an int of at least 1")
        metric = effective_metric(self)
        X = validated(self, X, fitting=True, allow_nan=self.metric == "nan_euclidean")
        weights = None if sample_weight is None else np.array(validated_weights(sample_weight, X.shape[0]))
        origin = fit_origin(X, metric)
        with limit_threads(self.n_jobs):
            index = build_index(shifted(X, origin), metric)
            self.labels_, is_core = find_clusters(index, self.eps, self.min_samples, weights)
        del index  # before the copy, which would add to its memory
        self._fit, self._origin = _Fit(X.copy(), origin, self.eps, self.min_samples, metric, weights, is_core), origin
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and give ``labels_``."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def anomaly_score(self, X: Any = None) -> np.ndarray:
        """The smallest eps at which each new row or, without ``X``, each training row is not noise.

        A row is noise exactly when its score is above ``eps``. New rows leave the training rows' own kinds as they are.
        """
        X = new_rows(self, X)
        with limit_threads(self.n_jobs):
            return self._fit.model.training_scores.copy() if X is None else dbscan_scores(self._fit.model, X)

    def explain(self, X: Any = None) -> np.ndarray:
        """Each column's share of the distance from each row, or each training row, to its nearest rows."""
        X = new_rows(self, X)
        with limit_threads(self.n_jobs):
            return distance_shares(self._fit.model, self._fit.model.rows if X is None else X)

    def core_distances(self) -> np.ndarray:
        """The smallest eps at which each training row is a core row."""
        check_is_fitted(self)
        with limit_threads(self.n_jobs):
            return self._fit.model.core_distances.copy()

    @property
    def core_sample_indices_(self) -> np.ndarray:
        return self._fit.core_rows

    @property
    def components_(self) -> Any:
        return self._fit.components

    @property
    def kinds_(self) -> np.ndarray:
        return np.array(["noise", "border", "core"])[self._fit.is_core.astype(np.int8) + (self.labels_ >= 0)]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def __sklearn_tags__(self) -> Any:
        return tagged(self, super().__sklearn_tags__())
