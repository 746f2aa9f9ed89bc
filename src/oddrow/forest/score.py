"""Path lengths and anomaly scores, by whichever kernel is quicker. All of them give the same bits."""

import math
from functools import partial
from typing import Any

import numpy as np

from oddrow.forest.model import Forest, height_limit
from oddrow.forest.program import Program, compile_program, empty_stack, run_program
from oddrow.forest.scaling import TILE_ROWS, empty_tiles, fill_tiles
from oddrow.forest.walk import tree_arrays, walk_rows, walk_tiles, write_results
from oddrow.runtime.arrays import as_matrix, is_sparse, require_finite, require_width
from oddrow.runtime.threads import run_chunks
from oddrow.runtime.vector import FLOAT32_LANES

_FEW_ROWS = 20  # below this, a whole tile is more work than walking each row
_ROWS_WORTH_A_PROGRAM = 128  # walking this many takes as long as writing one
_BLOCK_CELLS, _BLOCK_TILES = 2**18, 64
_SPLIT_NS, _WALK_STEP_NS = 0.36 / FLOAT32_LANES, 1.3  # for one row


class _Plan:
    """What scoring derives from a forest once."""

    def __init__(self, forest: Forest) -> None:
        self.n_columns, self.n_trees = forest.n_columns, forest.n_trees
        height = height_limit(forest.sample_size)
        self.trees = (*tree_arrays(forest, range(forest.n_trees)), forest.path_units, height)
        self.walk_rows = walk_rows[forest.has_hyperplanes]
        program_ns, walk_ns = len(forest.left) / 2 * _SPLIT_NS, forest.n_trees * height * _WALK_STEP_NS
        self.program: Program | None = None
        self.rows_until_program = _ROWS_WORTH_A_PROGRAM if program_ns <= walk_ns else math.inf
        self.row_ns = min(program_ns, walk_ns) * forest.columns.shape[1] + forest.n_columns
        self.block_rows = TILE_ROWS * min(_BLOCK_TILES, max(1, _BLOCK_CELLS // (TILE_ROWS * forest.n_columns)))


def anomaly_score(forest: Forest, X: Any, times: float = 1.0) -> np.ndarray:
    """The paper's s(x) for each row of a dense or CSR matrix, 2 ** -(path length / c(sample size)), or a multiple."""
    return _score(forest, X, True, times)


def path_length(forest: Forest, X: Any) -> np.ndarray:
    """Each row's mean path length over the trees."""
    return _score(forest, X, False, forest.average_path)


def _score(forest: Forest, X: Any, as_score: bool, times: float) -> np.ndarray:
    # Kept as a cached property would be; model.py cannot define one without importing the kernels that import it.
    plan = forest.__dict__.get("plan") or forest.__dict__.setdefault("plan", _Plan(forest))
    if not (type(X) is np.ndarray and X.ndim == 2) and not is_sparse(X):
        X = as_matrix(X)
    require_width(X, plan.n_columns)
    n_rows, n_columns = X.shape
    if type(X) is not np.ndarray:
        require_finite(X, allow_nan=True)
        used, narrowed = forest.narrowed
        if len(used) < n_columns:
            return _score(narrowed, X[:, used], as_score, times)
    out = np.empty(n_rows)
    if n_rows < _FEW_ROWS:
        rows, center, factor = forest.scaling.kernel_arguments(X)
        scratch = np.empty(plan.n_trees + n_columns, np.uint32)
        if not plan.walk_rows(rows, center, factor, plan.trees, as_score, times, scratch, out):
            require_finite(rows, allow_nan=True)
    else:
        plan.rows_until_program -= n_rows
        if plan.program is None and plan.rows_until_program < 0:
            plan.program = compile_program(forest)
        task = partial(_score_blocks, forest, plan, X, as_score, times, out)
        run_chunks(task, n_rows, item_ns=plan.row_ns, multiple=TILE_ROWS, label="Scoring")
    return out


def _score_blocks(
    forest: Forest, plan: _Plan, X: Any, as_score: bool, times: float, out: np.ndarray, start: int, stop: int
) -> None:
    _, _, columns, weights, *_ = plan.trees
    tiles, stack = empty_tiles(min(plan.block_rows, stop - start), plan.n_columns), empty_stack(forest)
    for first in range(start, stop, plan.block_rows):
        last = min(first + plan.block_rows, stop)
        if not fill_tiles(*forest.scaling.kernel_arguments(X[first:last]), tiles):
            require_finite(X, allow_nan=True)
        totals = np.zeros((-((first - last) // TILE_ROWS), TILE_ROWS), np.int64)
        filled = tiles.reshape(-1, TILE_ROWS * plan.n_columns)[: len(totals)]
        if plan.program is None:
            walk_tiles(plan.trees, filled, stack.view(np.uint32), totals)
        else:
            run_program(*plan.program, columns, weights, filled, stack, totals)
        write_results(totals.ravel(), plan.n_trees, as_score, times, out[first:last])
