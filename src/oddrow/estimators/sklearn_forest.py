"""oddrow's trees inside scikit-learn's ``IsolationForest``, for the libraries that read only that class.

scikit-learn has no public way to be given trees. A forest is therefore fitted on two dummy rows, so that it has every
attribute of the installed version, and then the attributes that describe the trees are replaced.
"""

import copy
import warnings
from typing import Any

import numpy as np
from sklearn.ensemble import IsolationForest

from oddrow.errors import OddrowError
from oddrow.forest.model import Forest, average_path_length
from oddrow.forest.scaling import LARGEST_VALUE

_LEAF, _UNDEFINED = -1, -2  # as scikit-learn marks a leaf's children, and its column and threshold
_COARSEST = 1e-3  # of a column's range; a cut moved so far sends about one row in 1,000 the other way
_LARGEST_BITS = int(np.finfo(np.float32).max.view(np.int32))


def as_sklearn_forest(ours: Any) -> IsolationForest:
    forest: Forest = ours.forest_
    if forest.has_hyperplanes:
        raise OddrowError(
            "scikit-learn's trees split on one column, and this forest's on hyperplanes; fit it with "
            "extension_level=0, or use its own explain() and oddrow.to_onnx"
        )
    _warn_of_rounding(forest, getattr(ours, "feature_names_in_", range(forest.n_columns)))
    theirs = IsolationForest(n_estimators=1, random_state=0).fit(np.zeros((2, forest.n_columns)))
    (template,), thresholds = theirs.estimators_, _thresholds(forest)
    trees = [slice(*ends) for ends in zip(forest.roots, [*forest.roots[1:], len(forest.left)], strict=True)]
    theirs.estimators_ = [_tree(template, forest, thresholds, nodes) for nodes in trees]
    theirs.estimators_features_ = [np.arange(forest.n_columns)] * len(trees)
    theirs._decision_path_lengths = tuple(forest.depth[nodes] + np.int64(1) for nodes in trees)
    theirs._average_path_length_per_tree = tuple(average_path_length(forest.size[nodes]) for nodes in trees)
    theirs.max_samples_ = theirs._max_samples = forest.sample_size
    theirs.offset_ = ours.offset_
    del theirs._seeds  # estimators_samples_ would describe the dummy rows
    if hasattr(ours, "feature_names_in_"):
        theirs.feature_names_in_ = ours.feature_names_in_.copy()
    shared = ("max_samples", "contamination", "bootstrap", "n_jobs", "random_state")
    return theirs.set_params(n_estimators=len(trees), **{name: getattr(ours, name) for name in shared})


def _tree(template: Any, forest: Forest, thresholds: np.ndarray, own: slice) -> Any:
    kind, arguments, state = template.tree_.__reduce__()
    left = forest.left[own].astype(np.int64) - own.start
    is_split, nodes = left != np.arange(len(left)), np.zeros(len(left), state["nodes"].dtype)
    nodes["left_child"], nodes["right_child"] = np.where(is_split, [left, left + 1], _LEAF)
    nodes["feature"] = np.where(is_split, forest.columns[own, 0].astype(np.int64), _UNDEFINED)
    nodes["threshold"] = np.where(is_split, thresholds[own], _UNDEFINED)
    nodes["n_node_samples"] = nodes["weighted_n_node_samples"] = forest.size[own]
    nodes["missing_go_to_left"] = forest.threshold[own] >= 0  # it counts as the median, which is scaled to 0
    estimator, depth = copy.copy(template), int(forest.depth[own].max())
    estimator.max_depth, estimator.tree_ = max(depth, 1), kind(*arguments)
    sizes = {"max_depth": depth, "node_count": len(nodes)}
    estimator.tree_.__setstate__({**state, **sizes, "nodes": nodes, "values": np.zeros((len(nodes), 1, 1))})
    return estimator


def _thresholds(forest: Forest) -> np.ndarray:
    """For each node, the largest float32 that goes left in the user's units: a binary search over their bits."""
    center, factor = (part[forest.columns[:, 0]] for part in (forest.scaling.center, forest.scaling.factor))

    def as_float(rank: np.ndarray) -> np.ndarray:
        return np.copysign(np.abs(rank).astype(np.int32).view(np.float32), rank)

    low, high = np.full(len(center), -_LARGEST_BITS), np.full(len(center), _LARGEST_BITS + 1)
    while (high - low > 1).any():
        middle = (low + high) // 2
        with np.errstate(over="ignore"):
            scaled = ((as_float(middle) - center) * factor).clip(-LARGEST_VALUE, LARGEST_VALUE).astype(np.float32)
        goes_left = scaled <= forest.threshold
        low, high = np.where(goes_left, middle, low), np.where(goes_left, high, middle)
    return as_float(low)


def _warn_of_rounding(forest: Forest, names: Any) -> None:
    tiny, scaling = np.finfo(np.float32), forest.scaling
    steps = np.maximum(np.abs(scaling.center) * tiny.eps, tiny.smallest_subnormal) * scaling.factor
    if coarse := [str(names[one]) for one in np.unique(forest.columns[forest.is_split]) if steps[one] > _COARSEST]:
        warnings.warn(
            f"scikit-learn rounds rows to float32, which loses the detail of column {', '.join(coarse[:5])}, so its "
            "scores will differ; centre and scale such columns before fitting, or use oddrow.to_onnx",
            stacklevel=4,
        )
