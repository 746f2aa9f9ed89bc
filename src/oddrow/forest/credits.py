"""The explanations that credit the splits a row really took: ``path``, ``count`` and ``weighted``.

A split earns the ``gain`` of the child that the row goes to, times the ``worth`` of the row's leaf. Rows walk down to
their leaves, and collect the gains on the way back up. A root is its own parent and gains nothing, so a group of rows
moves together without a branch.
"""

from typing import NamedTuple

import numpy as np

from oddrow.forest.model import UNITS_PER_AVERAGE_PATH, Forest, height_limit
from oddrow.forest.walk import child, tree_arrays
from oddrow.runtime.jit import inlined, kernel

_GROUP_ROWS = 64
_SHORT_SHARE = 0.75  # of the trees' height


class _Workspace(NamedTuple):
    """An entry for each row of a group."""

    cursors: np.ndarray
    leaf_worths: np.ndarray
    cells: np.ndarray  # where one level's credits go
    amounts: np.ndarray


def node_lengths(forest: Forest) -> np.ndarray:
    """For each node, the path length of a row that ends there, as scoring rounds it."""
    return forest.path_units * (forest.average_path / UNITS_PER_AVERAGE_PATH)


class SplitCredits:
    """Sums scaled rows' credits over some of a forest's trees."""

    fewest_rows = _GROUP_ROWS

    def __init__(self, forest: Forest, trees: range, method: str, short: float | None) -> None:
        lengths = node_lengths(forest)
        self.height = height_limit(forest.sample_size)
        splits = np.flatnonzero(forest.is_split)
        parents = np.arange(len(lengths), dtype=np.uint32)
        parents[forest.left[splits]] = parents[forest.left[splits] + 1] = splits
        if method == "path":
            gains, worth = lengths[parents] - lengths, np.ones_like(lengths)
        else:
            is_short = np.round(lengths, 5) <= (max(1, _SHORT_SHARE * self.height) if short is None else short)
            gains = (forest.depth > 0).astype(np.float64)
            worth = is_short / np.maximum(lengths, 1) if method == "weighted" else is_short.astype(np.float64)
        self.trees = (*tree_arrays(forest, trees), self.height, parents, gains, worth)
        self.row_ns = 2 * len(trees) * self.height * forest.columns.shape[1]

    def __call__(self, scaled: np.ndarray, out: np.ndarray) -> None:
        work = _Workspace(*(np.empty(_GROUP_ROWS, dtype) for dtype in (np.uint32, np.float64, np.uint64, np.float64)))
        _add_credits(*self.trees, scaled, work, out)


@kernel
def _add_credits(
    roots: np.ndarray,
    left: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray | None,
    threshold: np.ndarray,
    height: int,
    parents: np.ndarray,
    gains: np.ndarray,
    worth: np.ndarray,
    values: np.ndarray,
    work: _Workspace,
    out: np.ndarray,
) -> None:
    cursors, leaf_worths, cells, amounts = work
    for first in range(0, len(values), _GROUP_ROWS):
        rows, credits = values[first : first + _GROUP_ROWS], out[first : first + _GROUP_ROWS]
        for root in roots:
            for row in range(len(rows)):
                cursors[row] = root
            for _ in range(height):
                for row in range(len(rows)):
                    cursors[row] = child(cursors[row], rows[row], 1, left, columns, weights, threshold)
            for row in range(len(rows)):
                leaf_worths[row] = worth[cursors[row]]
            for _ in range(height):
                for row in range(len(rows)):
                    node = cursors[row]
                    split, credit = parents[node], gains[node] * leaf_worths[row]
                    cursors[row] = split
                    if weights is None:
                        cells[row], amounts[row] = row * out.shape[1] + columns.flat[split], credit
                    elif credit:
                        side = -1.0 if node == left[split] else 1.0
                        _share(credit, side, rows[row], columns[split], weights[split], credits[row])
                for row in range(len(rows) if weights is None else 0):  # apart, so that no load waits for an address
                    credits.flat[cells[row]] += amounts[row]


@inlined
def _share(
    credit: float, side: float, row: np.ndarray, columns: np.ndarray, weights: np.ndarray, credits: np.ndarray
) -> None:
    """Divide a hyperplane's credit by how far each term pushes the row from the median towards the side it took."""
    total_push = total_weight = 0.0
    for term in range(len(columns)):
        total_push += max(0.0, side * weights[term] * row[columns[term]])
        total_weight += abs(weights[term])
    rate = credit / (total_push if total_push else total_weight)
    for term in range(len(columns)):
        push = max(0.0, side * weights[term] * row[columns[term]])
        credits[columns[term]] += rate * (push if total_push else abs(weights[term]))
