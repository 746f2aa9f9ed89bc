"""scikit-learn's neighbour parameters, which LOF and DBSCAN share: the metric, and the input that it allows."""

import math
import warnings
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from oddrow.estimators.validation import LARGEST_EXACT, is_count, require, validated
from oddrow.neighbors.distances import ALIASES, Metric

_ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")
_POWERS = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_OF_DIFFERENCES = (*_POWERS.values(), "minkowski", "sqeuclidean", "seuclidean", "mahalanobis")


def effective_metric(estimator: Any) -> Metric:
    """Check ``metric``, ``p``, ``metric_params``, ``algorithm`` and ``leaf_size``, and resolve the aliases."""
    name, p, params = estimator.metric, estimator.p, estimator.metric_params
    require(estimator, "algorithm", estimator.algorithm in _ALGORITHMS, f"one of {_ALGORITHMS}")
    require(estimator, "leaf_size", is_count(estimator.leaf_size), "an int of at least 1")
    require(estimator, "p", p is None or (isinstance(p, Real) and float(p) > 0), "None or a float above 0")
    require(estimator, "metric_params", params is None or isinstance(params, dict), "None or a dict")
    require(estimator, "metric", isinstance(name, str) or callable(name), "the name of a metric or a callable")
    params = dict(params or {})
    if "p" in params and p is not None:
        message = "Parameter p is found in metric_params. The corresponding parameter from __init__ is ignored."
        warnings.warn(message, SyntaxWarning, stacklevel=3)
    if name == "pyfunc" and "func" in params:
        name = params.pop("func")
    if callable(name):
        return Metric(name, params, is_true_metric=estimator.algorithm == "ball_tree")
    name = ALIASES.get(name, name)
    if name == "minkowski":
        params = {"p": p or 2, "w": None} | params
        if params["w"] is None and params["p"] in _POWERS:
            return Metric(_POWERS[params["p"]])
    return Metric(name, params)


def fit_origin(X: Any, metric: Metric) -> np.ndarray | None:
    """What to take from columns of integers too long for float64, where there are any and distances allow it."""
    if not isinstance(X, np.ndarray) or X.dtype not in (np.int64, np.uint64, np.longdouble):
        return None
    sample = np.sort(X[:: len(X) // 64 + 1], axis=0)
    middle = sample[len(sample) // 2].astype(np.longdouble)
    is_long = np.isfinite(middle) & (abs(middle) >= LARGEST_EXACT)
    return np.where(is_long, middle, 0) if is_long.any() and metric.name in _OF_DIFFERENCES else None


def shifted(X: Any, origin: np.ndarray | None) -> Any:
    return X if origin is None else np.asarray(X - origin[None], np.float64)


def new_rows(estimator: Any, X: Any) -> Any:
    """``X`` validated against a fitted estimator. None, which stands for the training rows, stays None."""
    if X is None:
        return check_is_fitted(estimator)
    X = validated(estimator, X, fitting=False, allow_nan=estimator.metric == "nan_euclidean")
    return shifted(X, estimator._origin)


def tagged(estimator: Any, tags: Any) -> Any:
    tags.input_tags.sparse = True
    tags.input_tags.pairwise = tags.input_tags.positive_only = estimator.metric == "precomputed"
    tags.input_tags.allow_nan = estimator.metric == "nan_euclidean"
    return tags
