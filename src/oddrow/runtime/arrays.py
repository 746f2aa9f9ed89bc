"""The one boundary where a user's numbers become a matrix that kernels can trust."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from oddrow.errors import OddrowError
from oddrow.runtime.threads import run_chunks

_Result = TypeVar("_Result")
_BLOCK_CELLS, _FEWEST_BLOCK_ROWS = 2**15, 128


def is_sparse(X: Any) -> bool:
    """Whether ``X`` is a SciPy sparse matrix, without importing SciPy to ask."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written. Numba compiles again for each writeability, so inputs all get this one."""
    view = array.view()
    view.flags.writeable = False
    return view


def as_matrix(X: Any) -> np.ndarray:
    """``X`` as a 2-D array of real numbers with at least one column, copied only where it is not one already."""
    matrix = np.asarray(X)
    if matrix.dtype.kind not in "fiub":
        if matrix.dtype.kind != "O":
            raise OddrowError(f"expected real numbers, got values of type {matrix.dtype}")
        try:
            matrix = matrix.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise OddrowError(f"expected real numbers: {error}") from error
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise OddrowError(f"expected a 2-D array of rows and columns, got one of shape {matrix.shape}")
    return matrix


def require_width(X: Any, n_columns: int) -> None:
    if X.shape[1] != n_columns:
        raise OddrowError(f"the model was fitted on {n_columns} columns, but these rows have {X.shape[1]}")


def map_blocks(task: Callable[..., _Result], *matrices: np.ndarray) -> list[_Result]:
    """Call ``task`` on the matrices' same rows, in blocks that stay in the cache and on several threads.

    The results are in the order of the rows.
    """
    n_rows, width = matrices[0].shape
    size, results = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // max(1, width)), {}
    if n_rows <= size:
        return [task(*matrices)]

    def run(start: int, stop: int) -> None:
        for first in range(start, stop, size):
            results[first] = task(*(matrix[first : first + size] for matrix in matrices))

    run_chunks(run, n_rows, item_ns=width + 1, multiple=size)
    return [results[first] for first in sorted(results)]


def transposed(matrix: np.ndarray) -> np.ndarray:
    """``matrix.T`` as a C-ordered copy, several times quicker than NumPy's."""
    columns = np.empty(matrix.shape[::-1], matrix.dtype)
    map_blocks(np.copyto, columns.T, matrix)
    return columns


def joined(*parts: np.ndarray) -> np.ndarray:
    """``np.hstack`` in column order, on several threads and without a slow pass across the rows."""
    matrix, start = np.empty((len(parts[0]), sum(part.shape[1] for part in parts)), order="F"), 0
    for part in parts:
        map_blocks(np.copyto, matrix[:, start : (start := start + part.shape[1])], part)
    return matrix


def sort_rows(matrix: np.ndarray) -> np.ndarray:
    """Sort each row in place, on several threads. NaN goes last."""
    run_chunks(lambda start, stop: matrix[start:stop].sort(), len(matrix), item_ns=8 * matrix.shape[1] + 1)
    return matrix


def first_not_finite(values: np.ndarray, allow_nan: bool = False) -> tuple[int, int] | None:
    """The row and column of a dense matrix's first infinite (or missing) cell."""
    if values.dtype.kind != "f":
        return None
    found: list[tuple[int, int]] = []

    def search(start: int, stop: int) -> None:
        block = values[start:stop]
        if not np.isfinite(np.einsum("ij->", block)):  # one pass at memory speed clears nearly every block
            rows, columns = np.nonzero(np.isinf(block) if allow_nan else ~np.isfinite(block))
            found.extend(zip(rows[:1] + start, columns[:1], strict=True))

    run_chunks(search, len(values), item_ns=0.4 * values.shape[1])
    return min(found, default=None)


def require_finite(X: Any, *, allow_nan: bool = False, names: Sequence[str] | None = None) -> None:
    """Raise an error that names an infinite (or missing) cell of a dense or sparse matrix: the first, if dense."""
    values = X.data[:, None] if is_sparse(X) else X
    if (cell := first_not_finite(values, allow_nan)) is None:
        return
    row, column = cell
    what = "NaN" if np.isnan(values[row, column]) else "infinity"
    if is_sparse(X):
        row, column = (axis[row] for axis in X.tocoo().coords)
    name = column if names is None else repr(str(names[column]))
    raise OddrowError(f"column {name} contains {what} in row {row} (counting from 0); replace or remove that value")
