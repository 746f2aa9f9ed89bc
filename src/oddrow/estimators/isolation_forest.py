"""scikit-learn's ``IsolationForest``, on oddrow's forest."""

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from oddrow.estimators.validation import (
    is_count,
    is_share,
    require,
    require_contamination,
    validated,
    validated_weights,
)
from oddrow.forest import score
from oddrow.forest.conditions import ForestText, RowPath
from oddrow.forest.draws import Population
from oddrow.forest.explain import explain
from oddrow.forest.grow import ForestSettings, grow_forest
from oddrow.forest.importances import GlobalImportances
from oddrow.runtime.threads import limit_threads


class IsolationForest(OutlierMixin, BaseEstimator):
    """Isolation Forest: rows that random splits isolate early are anomalous.

    It takes the place of ``sklearn.ensemble.IsolationForest``, and adds the noise-robust and extended variants.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_samples : "auto", int or float, default="auto"
        The rows that each tree is grown on: a count, a share of all rows, or up to 256.
    contamination : "auto" or float, default="auto"
        The share of training rows that ``predict`` calls outliers. "auto" takes those that score above 0.5.
    max_features : int or float, default=1.0
        The count or share of columns that each tree may split on.
    bootstrap : bool, default=False
        Whether rows are sampled with replacement.
    n_jobs : int or None, default=None
        The number of threads; None uses every core. Results do not depend on it.
    random_state : int, RandomState or None, default=None
        Fixes the forest.
    verbose : int, default=0
        Accepted and unused.
    warm_start : bool, default=False
        Whether ``fit`` keeps the trees it has and adds more, up to ``n_estimators``.
    split : {"uniform", "unbalanced"}, default="uniform"
        "unbalanced" draws three cuts and keeps the most uneven, so that irrelevant columns waste less depth.
    extension_level : int or "full", default=0
        Splits are random hyperplanes over this many columns plus one. "full" uses every column.

    Attributes
    ----------
    forest_ : oddrow.forest.model.Forest
        The trees, as flat arrays.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the blame for the most anomalous training rows, worked out on first use. Those are the
        outliers where ``contamination`` is a number, and otherwise the top 1%. Past 131,072 cells that is the top 1%
        of a sample, which can miss rare anomalies.
    max_samples_ : int
        The sample size used.
    offset_ : float
        ``decision_function`` is ``score_samples`` minus this.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Set when ``X`` had column names.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.2], [0.3], [0.4], [50.0]]
    >>> IsolationForest(random_state=0).fit(X).predict([[0.2], [90.0]])
    array([ 1, -1])
    """

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_samples: str | float = "auto",
        contamination: str | float = "auto",
        max_features: float = 1.0,
        bootstrap: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        split: str = "uniform",
        extension_level: int | str = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.contamination = contamination
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.split = split
        self.extension_level = extension_level

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the forest. ``y`` is ignored. A row's weight counts as that many copies of it when trees draw rows."""
        require(self, "n_estimators", is_count(self.n_estimators), "an int of at least 1")
        require_contamination(self)
        for flag in ("bootstrap", "warm_start"):
            require(self, flag, isinstance(getattr(self, flag), bool | np.bool_), "True or False")
        earlier = getattr(self, "forest_", None) if self.warm_start else None
        X = validated(self, X, fitting=earlier is None, allow_nan=True)
        if earlier is not None:
            holds = self.n_estimators >= earlier.n_trees
            require(self, "n_estimators", holds, f"at least the {earlier.n_trees} trees grown so far with warm_start")
            if self.n_estimators == earlier.n_trees:
                warnings.warn(
                    "Warm-start fitting without increasing n_estimators does not fit new trees.", stacklevel=2
                )
        weights = validated_weights(sample_weight, X.shape[0])
        settings = ForestSettings(
            self.n_estimators,
            self._sample_size(Population(X.shape[0], weights).size),
            self.split,
            self.extension_level,
            self._features_per_tree(X.shape[1]),
            self.bootstrap,
        )
        with limit_threads(self.n_jobs):
            self.forest_ = grow_forest(X, settings, self._seed(), weights, earlier)
            self.max_samples_ = self.forest_.sample_size
            self.offset_ = -0.5
            if self.contamination == "auto":
                self._importances = GlobalImportances(self.forest_, X, weights)
            else:
                share = float(self.contamination)
                scores = score.anomaly_score(self.forest_, X if weights is None else X[weights > 0])
                self.offset_ = float(np.percentile(-scores, 100 * share))
                self._importances = GlobalImportances(self.forest_, X, weights, scores, share)
        return self

    def anomaly_score(self, X: Any) -> np.ndarray:
        """The paper's score for each row, in (0, 1]. Higher is more anomalous."""
        return self._on_rows(score.anomaly_score, X)

    def path_length(self, X: Any) -> np.ndarray:
        """Each row's mean path length over the trees. Shorter is more anomalous."""
        return self._on_rows(score.path_length, X)

    def score_samples(self, X: Any) -> np.ndarray:
        """The opposite of ``anomaly_score``. Lower is more anomalous."""
        return self._on_rows(score.anomaly_score, X, -1.0)

    def decision_function(self, X: Any) -> np.ndarray:
        """``score_samples`` shifted so that outliers are negative."""
        scores = self.score_samples(X)
        scores -= self.offset_
        return scores

    def predict(self, X: Any) -> np.ndarray:
        """-1 for each outlier and 1 for each other row."""
        return np.where(self.score_samples(X) < self.offset_, -1, 1)

    def explain(self, X: Any, method: str = "expected", *, short: float | None = None) -> np.ndarray:
        """Each column's part in making each row anomalous.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, columns)
            Training rows or new ones.
        method : {"expected", "path", "count", "weighted", "surrogate"}, default="expected"
            "path" credits the splits on a row's paths, and sums to c(sample size) minus its path length. "expected"
            averages that credit over every cut that each node could have drawn, and so needs few trees. "count" counts
            the splits on short paths, and "weighted" divides each by its path's length. "surrogate" trains a random
            forest to tell the row from the training rows.
        short : float, optional
            The longest path that is short, for "count" and "weighted". By default it is three quarters of the trees'
            height limit: 6 for samples of 256.

        Returns
        -------
        ndarray of shape (rows, columns)
            Positive means to blame.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(500, 5))
        >>> IsolationForest(random_state=0).fit(X).explain([[0, 0, 7, 0, 0]]).argmax(axis=1)
        array([2])
        """
        return self._on_rows(partial(explain, method=method, short=short), X)

    @property
    def feature_importances_(self) -> np.ndarray:
        check_is_fitted(self)
        with limit_threads(self.n_jobs):
            return self._importances.values()

    def tree_text(self, tree: int = 0) -> str:
        """One tree, counting from 0, as indented conditions in the units of ``X``."""
        return self._text().tree(tree)

    def row_paths(self, row: Any) -> list[RowPath]:
        """One row's path through each tree. Each prints as the conditions that the row meets on the way.

        ``row`` is a sequence of values, or a matrix or frame of one row. A missing value counts as the median.
        """
        if hasattr(row, "to_frame") and hasattr(row, "index"):  # a pandas row, whose index names the columns
            row = row.to_frame().T
        return self._text().paths(validated(self, [row] if np.ndim(row) == 1 else row, fitting=False, allow_nan=True))

    def to_sklearn(self) -> Any:
        """A fitted ``sklearn.ensemble.IsolationForest`` with the same trees, for shap, skl2onnx and the like.

        scikit-learn rounds rows to float32. It gives such rows the scores that this forest gives them.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(500, 5)).astype(np.float32)
        >>> forest = IsolationForest(random_state=0).fit(X)
        >>> np.allclose(forest.to_sklearn().score_samples(X), forest.score_samples(X))
        True
        """
        from oddrow.estimators.sklearn_forest import as_sklearn_forest

        check_is_fitted(self)
        return as_sklearn_forest(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "forest_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _on_rows(self, function: Callable[..., Any], X: Any, *others: Any) -> Any:
        X = validated(self, X, fitting=False, allow_nan=True)
        if self.n_jobs is None:  # entering the block takes as long as scoring a row
            return function(self.forest_, X, *others)
        with limit_threads(self.n_jobs):
            return function(self.forest_, X, *others)

    def _text(self) -> ForestText:
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", [f"x{column}" for column in range(self.n_features_in_)])
        return ForestText(self.forest_, names)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):  # seeding a RandomState takes as long as growing 20 trees
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**63, dtype=np.int64))

    def _sample_size(self, n_rows: int) -> int:
        wanted: Any = self.max_samples
        holds = wanted == "auto" or is_count(wanted) or is_share(wanted)
        require(self, "max_samples", holds, "'auto', an int of at least 1 or a float in the range (0, 1]")
        if wanted == "auto":
            return min(ForestSettings.sample_size, n_rows)
        if not is_count(wanted):
            return max(1, int(wanted * n_rows))
        if wanted > n_rows:
            warnings.warn(
                f"max_samples ({wanted}) is greater than the total number of samples ({n_rows}). "
                "max_samples will be set to n_samples for estimation.",
                stacklevel=3,
            )
        return min(wanted, n_rows)

    def _features_per_tree(self, n_columns: int) -> int:
        wanted = self.max_features
        holds = wanted <= n_columns if is_count(wanted) else is_share(wanted)
        require(self, "max_features", holds, f"an int from 1 to {n_columns} or a float in the range (0, 1]")
        return int(wanted) if is_count(wanted) else max(1, int(wanted * n_columns))
