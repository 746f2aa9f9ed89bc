"""Which columns make a row anomalous to a forest."""

from numbers import Real
from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.forest.credits import SplitCredits
from oddrow.forest.expected import ExpectedCredits
from oddrow.forest.model import Forest
from oddrow.runtime.arrays import as_matrix, is_sparse, require_finite, require_width
from oddrow.runtime.progress import listener
from oddrow.runtime.threads import run_chunks

METHODS = ("expected", "path", "count", "weighted", "surrogate")
_BLOCK_CELLS = 2**16  # a block's values and credits stay in the second-level cache
_SURROGATE_TREES, _SURROGATE_ROWS = 100, 1024


def explain(
    forest: Forest, X: Any, method: str = "expected", *, short: float | None = None, trees: range | None = None
) -> np.ndarray:
    """Each column's part in making each row of a dense or CSR matrix anomalous. Positive means to blame.

    ``short`` is the longest path that ``count`` and ``weighted`` look at. The result is a mean over all trees, or over
    the consecutive ``trees`` given.
    """
    check_method(method, short)
    X = checked_rows(forest, X)
    if method == "surrogate":
        return _surrogate_importances(forest, X)
    trees = range(forest.n_trees) if trees is None else trees
    credit = ExpectedCredits(forest, trees) if method == "expected" else SplitCredits(forest, trees, method, short)
    block_rows = max(credit.fewest_rows, _BLOCK_CELLS // forest.n_columns)
    out = np.zeros(X.shape)

    def explain_chunk(start: int, stop: int) -> None:
        for first in range(start, stop, block_rows):
            block = slice(first, min(first + block_rows, stop))
            credit(forest.scaling.apply(X[block]), out[block])
            out[block] /= len(trees)

    run_chunks(explain_chunk, len(out), item_ns=credit.row_ns + 1, multiple=credit.fewest_rows, label="Explaining")
    return out


def check_method(method: str, short: float | None) -> None:
    if method not in METHODS:
        raise OddrowError(f"the explanation method must be one of {', '.join(METHODS)}, not {method!r}")
    if short is not None and not (isinstance(short, Real) and short >= 1):
        raise OddrowError(f"short must be a path length of at least 1, not {short!r}")


def checked_rows(forest: Forest, X: Any) -> Any:
    """``X`` as a matrix that the forest's kernels can take."""
    X = X.tocsr() if is_sparse(X) else as_matrix(X)
    require_width(X, forest.n_columns)
    require_finite(X, allow_nan=True)
    return X


def blame_shares(credits: np.ndarray) -> np.ndarray:
    """The positive credits as shares of their sum along the last axis; all zero where none is positive."""
    blame = np.maximum(credits, 0)
    total = blame.sum(axis=-1, keepdims=True)
    return blame / np.where(total > 0, total, 1)


def _surrogate_importances(forest: Forest, X: Any) -> np.ndarray:
    """For each row, the importances of a random forest that tells it from the reference rows."""
    from sklearn.ensemble import RandomForestClassifier

    # A bootstrap would leave the one target row out of a third of the trees.
    classifier = RandomForestClassifier(_SURROGATE_TREES, bootstrap=False, random_state=0)
    others, out = forest.reference[:: -(-len(forest.reference) // _SURROGATE_ROWS)], np.zeros(X.shape)
    for index in range(len(out)):
        row = forest.scaling.apply(X[index : index + 1])
        table = np.vstack([row, others[(others != row).any(axis=1)]])
        out[index] = classifier.fit(table, np.arange(len(table)) == 0).feature_importances_
        listener().advance("Explaining", index + 1, len(out))
    return out
