"""scikit-learn's ``LocalOutlierFactor``, on oddrow's neighbour search."""

import warnings
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from oddrow.density.explain import distance_shares
from oddrow.density.lof import DEFAULT_THRESHOLD, Neighborhood, fit_lof, lof_scores, neighborhood
from oddrow.errors import OddrowError
from oddrow.estimators.metric_parameters import effective_metric, fit_origin, new_rows, shifted, tagged
from oddrow.estimators.validation import is_count, require, require_contamination, validated
from oddrow.neighbors.nearest_rows import nearest_rows
from oddrow.runtime.threads import limit_threads


def _only_if_novelty(wanted: bool, method: str, instead: str) -> Callable[..., Any]:
    def check(estimator: Any) -> bool:
        if bool(estimator.novelty) != wanted:
            raise AttributeError(f"{method} is not available when novelty={not wanted}; use {instead}")
        return True

    return available_if(check)


class LocalOutlierFactor(OutlierMixin, BaseEstimator):
    """Local Outlier Factor: rows that lie in sparser space than their neighbours do are anomalous.

    It takes the place of ``sklearn.neighbors.LocalOutlierFactor``. Scores stay finite among duplicates, and do not
    depend on the order of the rows.

    Parameters
    ----------
    n_neighbors : int or sequence of int, default=20
        k. With several, one search serves them all, and a row's score is its largest factor.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        Matters only to a callable metric: "ball_tree" promises that it obeys the triangle inequality.
    leaf_size : int, default=30
        Accepted and unused.
    metric : str or callable, default="minkowski"
        Any that scikit-learn takes, or "precomputed". Euclidean, Manhattan, Chebyshev and cosine are the fast ones.
    p : float, default=2
        The power of the Minkowski metric.
    metric_params : dict, optional
        Further arguments of the metric.
    contamination : "auto" or float, default="auto"
        The share of training rows that are outliers. "auto" takes those that score above ``threshold``.
    novelty : bool, default=False
        Offer ``predict``, ``decision_function`` and ``score_samples`` for new rows, in place of ``fit_predict``.
    n_jobs : int or None, default=None
        The number of threads; None uses every core. Results do not depend on it.
    threshold : float, default=1.5
        The factor above which a row is an outlier, when ``contamination`` is "auto".

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (rows,)
        The opposite of each training row's score.
    k_distance_, local_reachability_density_, outlier_factor_ : ndarray of shape (rows,)
        The steps to that score. With several values of k, each has a row for each.
    n_neighbors_ : int or tuple of int
        The k used: at most the number of rows less one.
    offset_ : float
        Rows whose ``negative_outlier_factor_`` is below this are outliers.
    effective_metric_ : str or callable
    effective_metric_params_ : dict
    n_samples_fit_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Set when ``X`` had column names.

    Examples
    --------
    >>> lof = LocalOutlierFactor(n_neighbors=2, metric="manhattan")
    >>> lof.fit_predict([[0, 0], [0, 1], [1, 1], [3, 0]])
    array([ 1,  1,  1, -1])
    >>> lof.anomaly_score().round(3).tolist(), lof.anomaly_score([[9, 9]]).round(3).tolist()
    ([0.875, 1.333, 0.875, 2.0], [7.75])
    """

    def __init__(
        self,
        n_neighbors: int | Sequence[int] = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        contamination: str | float = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
        threshold: float = DEFAULT_THRESHOLD,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.contamination = contamination
        self.novelty = novelty
        self.n_jobs = n_jobs
        self.threshold = threshold

    def fit(self, X: Any, y: Any = None) -> Self:
        """Score the rows of ``X``, and keep a copy of them. ``y`` is ignored."""
        given: Any = self.n_neighbors
        wanted = list(given) if (several := np.iterable(given)) else [given]
        require(self, "n_neighbors", bool(wanted) and all(map(is_count, wanted)), "one or more ints of at least 1")
        require(self, "novelty", isinstance(self.novelty, bool | np.bool_), "True or False")
        require(self, "threshold", isinstance(self.threshold, Real) and self.threshold > 0, "a float above 0")
        require_contamination(self)
        metric = effective_metric(self)
        X = validated(self, X, fitting=True, allow_nan=self.metric == "nan_euclidean")
        n_rows = X.shape[0]
        _require_enough_rows(1, n_rows, None)
        if max(wanted) > n_rows:
            warnings.warn(
                f"n_neighbors ({max(wanted)}) is greater than the total number of samples ({n_rows}). "
                "n_neighbors will be set to (n_samples - 1) for estimation.",
                stacklevel=2,
            )
        origin = fit_origin(X, metric)
        with limit_threads(self.n_jobs):
            model = fit_lof(shifted(X.copy(), origin), [min(k, n_rows - 1) for k in wanted], metric)
        self._model, self._origin = model, origin
        self.effective_metric_, self.effective_metric_params_ = metric.name, dict(metric.params)
        self.n_samples_fit_, self.n_neighbors_ = n_rows, model.ks if several else model.ks[0]
        self.negative_outlier_factor_ = _negated(model.training_scores, X)
        self.offset_ = -self.threshold
        if self.contamination != "auto":
            self.offset_ = np.percentile(self.negative_outlier_factor_, 100.0 * float(self.contamination))
        return self

    @_only_if_novelty(False, "fit_predict", "novelty=False to label the training rows")
    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and give -1 for each outlier among the rows of ``X`` and 1 for each other row."""
        return np.where(self.fit(X).negative_outlier_factor_ < self.offset_, -1, 1)

    @_only_if_novelty(True, "predict", "fit_predict for the training rows, or novelty=True for new ones")
    def predict(self, X: Any = None) -> np.ndarray:
        """-1 for each outlier among new rows, and 1 for each other row. Without ``X``, for the training rows."""
        check_is_fitted(self)
        return np.where((self.negative_outlier_factor_ if X is None else self.score_samples(X)) < self.offset_, -1, 1)

    @_only_if_novelty(True, "score_samples", "anomaly_score, or novelty=True")
    def score_samples(self, X: Any) -> np.ndarray:
        """The opposite of ``anomaly_score``. Lower is more anomalous."""
        X = new_rows(self, X)
        with limit_threads(self.n_jobs):
            return _negated(lof_scores(self._model, X), X)

    @_only_if_novelty(True, "decision_function", "anomaly_score, or novelty=True")
    def decision_function(self, X: Any) -> np.ndarray:
        """``score_samples`` shifted so that outliers are negative."""
        scores = self.score_samples(X)
        scores -= self.offset_
        return scores

    def anomaly_score(self, X: Any = None) -> np.ndarray:
        """The factor of each new row or, without ``X``, of each training row. Near 1 is normal; higher is anomalous."""
        X = new_rows(self, X)
        with limit_threads(self.n_jobs):
            return self._model.training_scores if X is None else lof_scores(self._model, X)

    def explain(self, X: Any = None) -> np.ndarray:
        """Each column's share of the distance from each row, or each training row, to its neighbours."""
        X = new_rows(self, X)
        with limit_threads(self.n_jobs):
            return distance_shares(self._model, self._model.rows if X is None else X)

    def neighborhood(self, row: int) -> Neighborhood:
        """The neighbours that one training row's score rests on, ties included, with their reach distances."""
        check_is_fitted(self)
        return neighborhood(self._model, row)

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances to, and indexes of, each row's nearest training rows. Without ``X``, the nearest other rows."""
        X = new_rows(self, X)
        k = self._model.n_nearest if n_neighbors is None else n_neighbors
        if not is_count(k):
            raise OddrowError(f"Expected n_neighbors > 0, as an int. Got {k!r}")
        _require_enough_rows(k, self.n_samples_fit_, X)
        with limit_threads(self.n_jobs):
            distances, rows = nearest_rows(self._model.index, int(k), X)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """``kneighbors`` as a CSR matrix, of ones or, with ``mode="distance"``, of distances."""
        if mode not in ("connectivity", "distance"):
            raise OddrowError(f'Unsupported mode, must be one of "connectivity" or "distance" but got {mode!r}')
        distances, rows = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(rows.size)
        container = sparse.csr_array if sklearn.get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return container((values, rows.ravel(), starts), shape=(len(rows), self.n_samples_fit_))

    @property
    def k_distance_(self) -> np.ndarray:
        return self._for_each_k(self._model.k_distances)

    @property
    def local_reachability_density_(self) -> np.ndarray:
        with np.errstate(divide="ignore"):  # when all rows are identical
            return self._for_each_k(1 / self._model.mean_reaches)

    @property
    def outlier_factor_(self) -> np.ndarray:
        return self._for_each_k(self._model.factors)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        return tagged(self, super().__sklearn_tags__())

    def _for_each_k(self, values: np.ndarray) -> np.ndarray:
        return (values if isinstance(self.n_neighbors_, tuple) else values[0]).copy()


def _negated(scores: np.ndarray, X: Any) -> np.ndarray:
    return np.negative(scores, dtype=np.float32 if X.dtype == np.float32 else np.float64)


def _require_enough_rows(k: int, n_fitted: int, X: Any) -> None:
    if k > n_fitted - (X is None):
        raise OddrowError(
            f"Expected n_neighbors {'<' if X is None else '<='} n_samples_fit, but n_neighbors = {k}, "
            f"n_samples_fit = {n_fitted}, n_samples = {n_fitted if X is None else X.shape[0]}"
        )
