"""Checks of the parameters and input that the three estimators share."""

from numbers import Integral, Real
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.utils import _safe_indexing, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from oddrow.errors import OddrowError
from oddrow.runtime.arrays import require_finite

LARGEST_EXACT = 2**53  # beyond this, float64 rounds integers


def require(estimator: Any, name: str, holds: bool, expected: str) -> None:
    """Raise, in scikit-learn's words, unless the parameter is as expected."""
    if not holds:
        raise OddrowError(
            f"The {name!r} parameter of {type(estimator).__name__} must be {expected}. "
            f"Got {getattr(estimator, name)!r} instead."
        )


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) >= 1


def is_share(value: Any, most: float = 1.0) -> bool:
    return isinstance(value, Real) and 0 < float(value) <= most


def require_contamination(estimator: Any) -> None:
    holds = estimator.contamination == "auto" or is_share(estimator.contamination, 0.5)
    require(estimator, "contamination", holds, "'auto' or a float in the range (0, 0.5]")


def validated(estimator: Any, X: Any, *, fitting: bool, allow_nan: bool = False) -> Any:
    """``X`` as an array in its own dtype, or as CSR, with its columns recorded or checked against those recorded.

    Values are checked for being finite only in a data frame, whose error can name the column; the layers below check
    the rest.
    """
    state = estimator.__dict__
    # scikit-learn's validation takes longer than scoring a few hundred rows, and has nothing to do for a plain array.
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and X.size and "feature_names_in_" not in state:
        if fitting:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == state.get("n_features_in_") and (fitting or estimator.__sklearn_is_fitted__()):
            return X
    if not fitting:
        check_is_fitted(estimator)
    try:
        rows = validate_data(estimator, X, reset=fitting, accept_sparse="csr", dtype="numeric", ensure_all_finite=False)
    except (TypeError, ValueError):
        _require_number_columns(X)
        raise
    if rows.dtype.kind not in "biuf":
        _require_number_columns(X)
    if "feature_names_in_" in state:
        require_finite(rows, allow_nan=allow_nan, names=estimator.feature_names_in_)
    return _with_exact_integers(rows, X) if isinstance(rows, np.ndarray) and rows.dtype == np.float64 else rows


def _require_number_columns(X: Any) -> None:
    """If ``X`` is a frame, name its first column of times or text. NumPy's own errors name only a dtype."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    for cells in frame.iter_columns() if isinstance(frame, nw.DataFrame) else ():
        if cells.dtype.is_temporal():
            what, remedy = "times", "turn them into seconds"
        elif not _casts_to_float(cells.drop_nulls().to_numpy()):
            what, remedy = "text or objects", "encode them as numbers"
        else:
            continue
        raise OddrowError(
            f"column {cells.name!r} holds {what}, not numbers; {remedy}, drop the column, or use oddrow.Detector, "
            "which takes times and text"
        ) from None


def _casts_to_float(cells: np.ndarray) -> bool:
    try:
        cells.astype(np.float64)
    except (TypeError, ValueError):
        return False
    return True


def _with_exact_integers(rows: np.ndarray, frame: Any) -> np.ndarray:
    """Integers beside floats were cast to float64. Restore long ones, such as nanosecond times, in a wider float."""
    kinds = frame.dtypes if hasattr(frame, "dtypes") else frame.schema.types if hasattr(frame, "schema") else ()
    for place, kind in enumerate(kinds):
        if "int64" in str(kind).lower() and abs(rows[:, place]).max() >= LARGEST_EXACT:
            rows = rows.astype(np.longdouble, copy=False)
            rows[:, place] = np.asarray(_safe_indexing(frame, place, axis=1))
    return rows


def validated_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise OddrowError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}")
    if not weights.any():
        raise OddrowError("Sample weights must contain at least one non-zero number.")
    return weights
