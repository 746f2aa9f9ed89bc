"""``Detector`` behind scikit-learn's interface."""

import datetime
import inspect
import io
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, Unpack

import narwhals as nw
import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from oddrow.api import Detector, load
from oddrow.detector.fitted import FittedDetector
from oddrow.detector.keywords import CutChoice, Options, checked, described
from oddrow.detector.threshold import Cut
from oddrow.errors import OddrowError
from oddrow.estimators.validation import require_contamination
from oddrow.runtime.arrays import is_sparse

_DEFAULTS = dict.fromkeys(described(Options)) | {"method": "auto", "random_state": 0, "contamination": "auto"}


class OutlierDetector(OutlierMixin, BaseEstimator):
    """`Detector` as a scikit-learn estimator, for pipelines, grid searches and model registries.

    It takes raw frames, with their text, times and empty cells, as well as arrays.

    Parameters
    ----------
    contamination : "auto" or float, default="auto"
        The share of training rows that ``predict`` calls outliers; scikit-learn's name for ``rate``. "auto" takes the
        detector's own threshold, but lowers it to the oddest training row if it would flag none.
    **options
        Those of `Detector`. Each is a parameter that ``set_params`` and a grid search can set.

    Attributes
    ----------
    detector_ : Detector
        For reasons, rules and saving. A pickle holds it as a model file, and so holds no cell's text.
    offset_ : float
        ``decision_function`` is ``score_samples`` minus this.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Set when ``X`` was a frame with column names.

    Examples
    --------
    >>> X = [[4 + row % 7 / 2] for row in range(200)]
    >>> OutlierDetector().fit(X).predict([[5], [900]])
    array([ 1, -1])
    """

    contamination: Any
    n_jobs: int | None

    def __init__(self, *, contamination: str | float = "auto", **options: Unpack[Options]) -> None:
        checked(dict.fromkeys(options), Options)  # only the names: scikit-learn wants values checked by fit
        self.__dict__.update(_DEFAULTS, contamination=contamination, **options)

    # scikit-learn finds an estimator's parameters in its signature.
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD),
            *(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=one) for name, one in _DEFAULTS.items()),
        ]
    )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what is usual in ``X``. ``y`` is ignored."""
        require_contamination(self)
        options = {name: one for name, one in self.get_params().items() if one is not None or name == "random_state"}
        cuts = [name for name in described(CutChoice) if name in options]
        if (share := options.pop("contamination")) != "auto":
            if cuts:
                raise OddrowError(f"contamination and {cuts[0]} each decide what is flagged; give only one of them")
            options["rate"] = share
        if isinstance(options["random_state"], np.random.RandomState):
            options["random_state"] = int(check_random_state(options["random_state"]).randint(2**63, dtype=np.int64))
        self.detector_ = Detector(**options).fit(self._table(X, fitting=True))
        if share == "auto" and not cuts:
            self.detector_._fitted = _flagging_a_row(self.detector_.fitted_)
        if _names_its_own_columns(X):
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = len(self.detector_.fitted_.schema.file_order)
        # A row that scores exactly the threshold is flagged, and so must be below the offset.
        self.offset_ = -float(np.nextafter(self.detector_.threshold_, -np.inf))
        return self

    def anomaly_score(self, X: Any) -> np.ndarray:
        """The detector's score for each row. Higher is more anomalous."""
        check_is_fitted(self)
        self.detector_.n_jobs = self.n_jobs
        return self.detector_.anomaly_score(self._table(X, fitting=False))

    def score_samples(self, X: Any) -> np.ndarray:
        """The opposite of ``anomaly_score``. Lower is more anomalous."""
        return -self.anomaly_score(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """``score_samples`` shifted so that outliers are negative."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """-1 for each row that the detector flags, and 1 for each other."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "detector_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The model file opens in later releases, and leaves skops only this one class to trust."""
        state = dict(super().__getstate__())
        if "detector_" in state:
            self.detector_.save(file := io.BytesIO())
            state["detector_"] = file.getvalue()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_DEFAULTS | state)
        if "detector_" in state:
            self.detector_ = load(io.BytesIO(state["detector_"]))

    def _table(self, X: Any, fitting: bool) -> Any:
        """``X`` for the detector, once its columns have been recorded or checked as scikit-learn does."""
        if _names_its_own_columns(X):
            return X
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            dtype = object if _has_words(X) else np.float64
            X = check_array(X, dtype=dtype, ensure_all_finite=False, ensure_min_samples=1 + fitting, estimator=self)
        validate_data(self, X, reset=fitting, skip_check_array=True)
        if fitting:
            return X
        names = self.detector_.fitted_.schema.file_order
        if not isinstance(frame, nw.DataFrame):  # scikit-learn matches such columns by their places
            return pl.DataFrame(dict(zip(names, X.T.tolist() if X.dtype == object else X.T, strict=True)), strict=False)
        if set(names).isdisjoint(map(str, frame.columns)):
            return frame.rename(dict(zip(frame.columns, names, strict=True))).to_native()
        return X


def _flagging_a_row(fitted: FittedDetector) -> FittedDetector:
    """scikit-learn's contract has an outlier detector find an outlier even in clean rows. Rows that tie are spared."""
    highest, (*_, of_highest, of_higher) = fitted.calibration.scores.item(-1), fitted.calibration.p_values
    if highest >= fitted.cut.threshold or round(of_highest / of_higher) > 2:
        return fitted
    return replace(fitted, cut=Cut(highest, "rows that score as high as the oddest training row"))


def _names_its_own_columns(X: Any) -> bool:
    """Whether ``X`` is a file or records, which scikit-learn cannot read."""
    first = X[0] if isinstance(X, list) and X else X
    return isinstance(X, str | os.PathLike) or (isinstance(first, Mapping) and not is_sparse(X))


def _has_words(X: Any) -> bool:
    cells = np.asarray(X, object) if isinstance(X, list | tuple) else X
    if not isinstance(cells, np.ndarray) or cells.dtype.kind not in "OU":
        return False
    return any(isinstance(cell, str | datetime.date) for cell in cells.flat)
