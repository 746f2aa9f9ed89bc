"""The ``expected`` explanation: at each node on a row's path, the mean credit of every cut the node could have drawn.

Each tree sends a sample of the reference rows down beside the rows to explain, and only nodes that one of the latter
reaches are visited. A cut's credit is c(rows in the node) - c(rows on the row's side) - 1, counting the row in both.

A column's range in the node is divided into ``CELLS`` equal cells, and a cell's middle stands for all its cuts. The
integral of c(rows on the row's side) over the range is then concave and piecewise linear in the row's value: the least
of ``CELLS`` lines. A row beyond the range stretches it, and cuts in the gap leave the row alone, where c is 0.

Matrices are float32, row by row, padded with zero columns to whole vectors; a lane is a column.
"""

from typing import Any, NamedTuple

import numpy as np

from oddrow.forest.draws import Population
from oddrow.forest.model import Forest, average_path_length, height_limit
from oddrow.forest.walk import child, tree_arrays
from oddrow.runtime import vector as v
from oddrow.runtime.jit import inlined, kernel
from oddrow.runtime.threads import run_chunks

CELLS = 8
MOST_PEERS = 256
_FEWEST_GROUP_TREES, _MOST_GROUPS, _MOST_GROUP_COLUMNS = 10, 16, 2**15
_LANES = v.FLOAT32_LANES
_ALL_CELLS = CELLS * _LANES
_for_each_cell = v.shuffler(list(range(_LANES)) * CELLS)


class _Workspace(NamedTuple):
    peers: np.ndarray  # a tree's reference rows, partitioned in place
    rows: np.ndarray  # the rows to explain, likewise
    pending: np.ndarray  # (node, first peer, end of peers, first row, end of rows)
    low: np.ndarray
    high: np.ndarray
    # For one vector of columns, cell by cell:
    counts: np.ndarray
    slopes: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def empty(cls, n_peers: int, n_rows: int, width: int, height: int) -> "_Workspace":
        return cls(
            np.empty(n_peers, np.uint32),
            np.empty(n_rows, np.uint32),
            np.empty((height + 2, 5), np.int64),
            *(v.aligned_empty(width, np.float32) for _ in range(2)),
            *(v.aligned_empty(_ALL_CELLS, dtype) for dtype in (np.uint32, np.float32, np.float32)),
        )


def peer_samples(forest: Forest, trees: range) -> np.ndarray:
    """For each tree, the reference rows that stand in for the sample it was grown on."""
    size = min(forest.sample_size, len(forest.reference), MOST_PEERS)
    return Population(len(forest.reference)).samples(0, trees, size, replace=False)


class ExpectedCredits:
    """Sums scaled rows' credits over some of a forest's trees."""

    fewest_rows = MOST_PEERS  # worth a call, since each call summarises the nodes again

    def __init__(self, forest: Forest, trees: range) -> None:
        self.trees, self.height = tree_arrays(forest, trees), height_limit(forest.sample_size)
        self.reference, self.samples = _padded(forest.reference), peer_samples(forest, trees)
        self.lengths = average_path_length(np.arange(MOST_PEERS + 1) + 1).astype(np.float32)
        self.row_ns = len(trees) * self.height * self.reference.shape[1] / 2

    def __call__(self, scaled: np.ndarray, out: np.ndarray) -> None:
        """Threads share fixed groups of trees, so that a few rows use them too and the sums do not depend on them."""
        values, (roots, *nodes) = _padded(scaled), self.trees
        most_groups = min(_MOST_GROUPS, -(-_MOST_GROUP_COLUMNS // values.shape[1]))
        size = max(_FEWEST_GROUP_TREES, -(-len(roots) // most_groups))
        credits = np.zeros((-(-len(roots) // size), *values.shape), np.float32)

        def credit_groups(start: int, stop: int) -> None:
            work = _Workspace.empty(self.samples.shape[1], len(values), values.shape[1], self.height)
            for group in range(start, stop):
                trees = slice(group * size, (group + 1) * size)
                samples = self.samples[trees]
                _add_credits(roots[trees], *nodes, self.reference, samples, self.lengths, values, work, credits[group])

        n_rows = len(values) + self.samples.shape[1]  # summarising the peers costs about as much as explaining them
        run_chunks(credit_groups, len(credits), item_ns=self.row_ns * n_rows / len(credits))
        for part in credits:
            out += part[:, : out.shape[1]]


def _padded(matrix: np.ndarray) -> np.ndarray:
    n_rows, n_columns = matrix.shape
    width = -(-n_columns // _LANES) * _LANES
    padded = v.aligned_empty(n_rows * width, np.float32).reshape(n_rows, width)
    padded[:, :n_columns], padded[:, n_columns:] = matrix, 0
    return padded


@kernel
def _add_credits(
    roots: np.ndarray,
    left: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray | None,
    threshold: np.ndarray,
    reference: np.ndarray,
    samples: np.ndarray,
    lengths: np.ndarray,
    values: np.ndarray,
    work: _Workspace,
    credits: np.ndarray,
) -> None:
    """``lengths[k]`` is c(k + 1): the path still ahead of a row that has k peers."""
    pending = work.pending
    for tree in range(len(roots)):
        for i in range(len(work.peers)):
            work.peers[i] = samples[tree, i]
        for i in range(len(work.rows)):
            work.rows[i] = i
        _push(pending, 0, np.int64(roots[tree]), 0, len(work.peers), 0, len(work.rows))
        n_pending = 1
        while n_pending:
            n_pending -= 1
            node, first_peer, first_row = pending[n_pending, 0], pending[n_pending, 1], pending[n_pending, 3]
            end_peer, end_row = pending[n_pending, 2], pending[n_pending, 4]
            peers, rows = work.peers[first_peer:end_peer], work.rows[first_row:end_row]
            if left[node] == node or len(peers) < 2 or not len(rows):
                continue
            chance = np.float32(1 / max(1, _find_ranges(reference, peers, work)))
            for column in range(0, values.shape[1], _LANES):
                _fit_lines(reference, peers, column, lengths, work)
                _credit_rows(values, rows, column, lengths[len(peers)] - np.float32(1), chance, work, credits)
            middle_peer = first_peer + _partition(reference, peers, node, left, columns, weights, threshold)
            middle_row = first_row + _partition(values, rows, node, left, columns, weights, threshold)
            _push(pending, n_pending, np.int64(left[node]), first_peer, middle_peer, first_row, middle_row)
            _push(pending, n_pending + 1, np.int64(left[node]) + 1, middle_peer, end_peer, middle_row, end_row)
            n_pending += 2


@inlined
def _push(
    pending: np.ndarray, at: int, node: Any, first_peer: int, end_peer: int, first_row: int, end_row: int
) -> None:
    pending[at, 0], pending[at, 1], pending[at, 2] = node, first_peer, end_peer
    pending[at, 3], pending[at, 4] = first_row, end_row


@inlined
def _find_ranges(reference: np.ndarray, peers: np.ndarray, work: _Workspace) -> int:
    """Write each column's range among the peers, and return how many columns vary."""
    width, n_varying = reference.shape[1], 0
    for column in range(0, width, _LANES):
        low = high = v.load(reference, peers[0] * width + column, _LANES)
        for peer in peers:
            value = v.load(reference, peer * width + column, _LANES)
            low, high = v.minimum(low, value), v.maximum(high, value)
        v.store(work.low, column, low)
        v.store(work.high, column, high)
        n_varying += v.lane_sum(v.convert(low < high, np.int32))
    return n_varying


@inlined
def _fit_lines(reference: np.ndarray, peers: np.ndarray, column: int, lengths: np.ndarray, work: _Workspace) -> None:
    """Write each cell's line, as a function of the distance from the low end of the range."""
    low = v.load(work.low, column, _LANES)
    step = (v.load(work.high, column, _LANES) - low) * (1 / CELLS)
    for cell in range(CELLS):
        v.store(work.slopes, cell * _LANES, low + step * (cell + 0.5))
    cuts, counts = v.load(work.slopes, 0, _ALL_CELLS), v.splat(np.uint32(0), _ALL_CELLS)
    for peer in peers:
        value = v.load(reference, peer * reference.shape[1] + column, _LANES)
        counts += v.convert(_for_each_cell(value, value) <= cuts, np.uint32)
    v.store(work.counts, 0, counts)
    for i in range(_ALL_CELLS):
        work.intercepts[i] = lengths[work.counts[i]]
        work.slopes[i] = lengths[np.uint32(len(peers) - work.counts[i])] - work.intercepts[i]
    intercept = previous = v.splat(np.float32(0), _LANES)
    for cell in range(CELLS):  # at the low end, the row goes left of every cut
        intercept += v.load(work.intercepts, cell * _LANES, _LANES)
    for cell in range(CELLS):  # each line meets the one before at its cell's start
        slope = v.load(work.slopes, cell * _LANES, _LANES)
        intercept += (previous - slope) * cell
        v.store(work.intercepts, cell * _LANES, intercept * step)
        previous = slope


@inlined
def _credit_rows(
    values: np.ndarray,
    rows: np.ndarray,
    column: int,
    if_isolated: float,
    chance: Any,
    work: _Workspace,
    credits: np.ndarray,
) -> None:
    low, high = v.load(work.low, column, _LANES), v.load(work.high, column, _LANES)
    for row in rows:
        at = row * values.shape[1] + column
        value = v.load(values, at, _LANES)
        offset = v.minimum(v.maximum(value, low), high) - low
        integral = v.splat(np.float32(np.inf), _LANES)
        for cell in range(0, _ALL_CELLS, _LANES):
            line = v.multiply_add(offset, v.load(work.slopes, cell, _LANES), v.load(work.intercepts, cell, _LANES))
            integral = v.minimum(integral, line)
        span = v.maximum(value, high) - v.minimum(value, low)
        credit = v.select(span > 0, -(integral / span) + if_isolated, 0)
        v.store(credits, at, v.multiply_add(credit, chance, v.load(credits, at, _LANES)))


@inlined
def _partition(
    matrix: np.ndarray,
    rows: np.ndarray,
    node: int,
    left: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray | None,
    threshold: np.ndarray,
) -> Any:
    """Move the rows that go left at ``node`` to the front, and count them."""
    n_left, at = np.uint64(0), np.uint64(node)
    for i in range(len(rows)):
        row = rows[i]
        rows[i], rows[n_left] = rows[n_left], row
        n_left += np.uint64(child(at, matrix[row], 1, left, columns, weights, threshold) == left[at])
    return np.int64(n_left)
