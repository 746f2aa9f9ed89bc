"""The kernel that grows trees, for all three variants, in the node format of ``model.py``.

The rows of the nodes still to split lie on a stack. A split leaves those that go left in place and puts the others on
top, to be split first. ``pool`` lists the tree's columns, with those known to be constant in the node first; a child
inherits that knowledge, so no column is found constant twice on one path.
"""

from typing import Any, NamedTuple

import numpy as np

from oddrow.forest.draws import SPLITS_STREAM, below, normal, start_stream, uniform
from oddrow.forest.model import NODE_DTYPES, height_limit
from oddrow.forest.scaling import scaled
from oddrow.runtime import vector as v
from oddrow.runtime.jit import inlined, matrix_kernel

_LANES = 8
_WIDEST_PREFETCHED_ROW = 512  # bytes; of a wider row, a tree reads only a small part
_ROWS_PREFETCHED_AT_ONCE = 3
_EVERY_LANE = 2**_LANES - 1
# For each mask, as bits, the order that brings its lanes to the front.
_SET_LANES_FIRST = np.argsort(~np.arange(2**_LANES)[:, None] >> np.arange(_LANES) & 1, kind="stable").astype(np.int32)


class Nodes(NamedTuple):
    left: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    threshold: np.ndarray
    size: np.ndarray
    depth: np.ndarray

    @classmethod
    def empty(cls, capacity: int, terms: int) -> "Nodes":
        shapes = {"columns": (capacity, terms), "weights": (capacity, terms if terms > 1 else 0)}
        return cls(**{name: np.empty(shapes.get(name, capacity), dtype) for name, dtype in NODE_DTYPES.items()})


class Workspace(NamedTuple):
    stream: np.ndarray
    pool: np.ndarray
    pending: np.ndarray  # (node, first row on the stack, constant columns) of the nodes still to split
    stack: np.ndarray
    column: np.ndarray  # one column's values in the node
    # Two candidate cuts, the best so far and the one being drawn:
    projections: np.ndarray
    columns: np.ndarray
    weights: np.ndarray

    @classmethod
    def empty(cls, sample_size: int, n_columns: int, terms: int) -> "Workspace":
        return cls(
            np.empty(1, np.uint64),
            np.empty(n_columns, np.uint32),
            np.empty((height_limit(sample_size) + 2, 3), np.int64),
            np.empty((height_limit(sample_size) + 2) * (sample_size + _LANES), np.uint32),
            np.empty(sample_size + _LANES, np.float32),
            np.empty((2, sample_size + _LANES), np.float32),
            np.empty((2, terms), np.uint32),
            np.empty((2, terms), np.float32),
        )


def most_nodes(sample_size: int) -> int:
    return 2 ** (height_limit(sample_size) + 1) - 1


@matrix_kernel
def grow_trees(
    X: np.ndarray,
    center: np.ndarray,
    factor: np.ndarray,
    samples: np.ndarray,
    seed: int,
    first_tree: int,
    n_features: int,
    n_candidates: int,
    work: Workspace,
    nodes: Nodes,
) -> int:
    """Grow a tree on each row of ``samples``, and return how many nodes that took."""
    pool, pending, stack, height = work.pool, work.pending, work.stack, len(work.pending) - 2
    n_nodes, prefetches = 0, X.shape[1] * abs(X.strides[1]) <= _WIDEST_PREFETCHED_ROW
    for tree in range(len(samples)):
        start_stream(work.stream, seed, first_tree + tree, SPLITS_STREAM)
        for column in range(len(pool)):
            pool[column] = column
        for chosen in range(n_features if n_features < len(pool) else 0):
            _swap(pool, chosen, chosen + below(work.stream, len(pool) - chosen))
        for i in range(samples.shape[1]):
            stack[i] = samples[tree, i]
        _add_leaf(nodes, n_nodes, samples.shape[1], 0)
        pending[0, 0], pending[0, 1], pending[0, 2] = n_nodes, 0, 0
        n_nodes, n_pending, n_fetched = n_nodes + 1, np.int64(height > 0), 0
        # Waiting for memory would take most of the time, so the next tree's rows are fetched during this one.
        upcoming = samples[min(tree + 1, len(samples) - 1), : samples.shape[1] if prefetches else 0]
        while n_pending:
            n_fetched = _prefetch_some(X, upcoming, n_fetched)
            n_pending -= 1
            node, start, n_constant = np.uint64(pending[n_pending, 0]), pending[n_pending, 1], pending[n_pending, 2]
            size, depth = np.int64(nodes.size[node]), nodes.depth[node] + 1
            v.store(stack, start + size, v.splat(stack[np.uint64(start)], _LANES))  # fills the last vector
            best, best_imbalance, best_threshold = 0, -1.0, np.float32(0)
            for _ in range(n_candidates):
                drawn = 1 - best
                threshold, n_constant = _draw_cut(X, center, factor, start, size, n_features, n_constant, work, drawn)
                if n_constant == n_features:
                    break
                imbalance = _imbalance(work.projections[drawn, :size], threshold) if n_candidates > 1 else 0.0
                if imbalance > best_imbalance:
                    best, best_imbalance, best_threshold = drawn, imbalance, threshold
            if n_constant == n_features:
                continue
            nodes.left[node], nodes.threshold[node] = n_nodes, best_threshold
            nodes.columns[node, 0] = work.columns[best, 0]
            for term in range(nodes.weights.shape[1]):
                nodes.columns[node, term] = work.columns[best, term]
                nodes.weights[node, term] = work.weights[best, term]
            n_fetched = _prefetch_some(X, upcoming, n_fetched)
            n_left = _partition(stack, start, size, work.projections[best], best_threshold)
            for first, count in ((start, n_left), (start + size + _LANES, size - n_left)):
                _add_leaf(nodes, n_nodes, count, depth)
                top = pending[np.uint64(n_pending)]
                top[0], top[1], top[2] = n_nodes, first, n_constant
                n_nodes, n_pending = n_nodes + 1, n_pending + ((count > 1) & (depth < height))
    return n_nodes


@inlined
def _add_leaf(nodes: Nodes, number: int, size: int, depth: int) -> None:
    node = np.uint64(number)
    nodes.left[node], nodes.threshold[node], nodes.size[node], nodes.depth[node] = node, np.inf, size, depth
    nodes.columns[node, 0] = 0
    for term in range(nodes.weights.shape[1]):
        nodes.columns[node, term] = nodes.weights[node, term] = 0


@inlined
def _swap(array: np.ndarray, first: int, second: int) -> None:
    array[first], array[second] = array[second], array[first]


@inlined
def _draw_cut(
    X: np.ndarray,
    center: np.ndarray,
    factor: np.ndarray,
    start: int,
    size: int,
    n_features: int,
    n_constant: int,
    work: Workspace,
    slot: int,
) -> tuple[Any, int]:
    """Draw a cut through a uniform point of the node's bounding box, over columns that vary in the node.

    The cut's terms and the rows' projections go to the workspace. Returns its threshold, and how many columns are now
    known to be constant.
    """
    pool, terms, projections = work.pool, work.columns.shape[1], work.projections[slot]
    values = projections if terms == 1 else work.column
    threshold, n_drawn = np.float32(0), 0
    while n_drawn < terms and n_constant + n_drawn < n_features:
        last = n_features - 1 - n_drawn  # columns already in this cut wait at the pool's end
        position = n_constant + below(work.stream, last + 1 - n_constant)
        column = pool[position]
        low, high = _read_column(X, work.stack, start, size, column, center[column], factor[column], values)
        if low == high:
            _swap(pool, position, n_constant)
            n_constant += 1
            continue
        _swap(pool, position, last)
        point = np.float32(low + uniform(work.stream) * (np.float64(high) - low))
        work.columns[slot, n_drawn] = column
        if terms == 1:
            threshold = point if point < high else low  # rounding must not leave the right side empty
        else:
            weight = work.weights[slot, n_drawn] = np.float32(normal(work.stream))
            threshold += weight * point
            for i in range(size):
                projections[i] = (projections[i] if n_drawn else np.float32(0)) + weight * values[i]
        n_drawn += 1
    for unused in range(n_drawn, terms):
        work.columns[slot, unused], work.weights[slot, unused] = 0, 0
    return threshold, n_constant


@inlined
def _read_column(
    X: np.ndarray, stack: np.ndarray, start: int, size: int, column: int, center: Any, factor: Any, values: np.ndarray
) -> tuple[float, float]:
    """Write the rows' scaled values, in whole vectors. Returns the lowest and highest."""
    low, high = v.splat(np.float32(np.inf), _LANES), v.splat(np.float32(-np.inf), _LANES)
    for i in range(0, size, _LANES):
        some = scaled(v.gather(X, v.load(stack, start + i, _LANES), column), center, factor)
        v.store(values, i, some)
        low, high = v.minimum(low, some), v.maximum(high, some)
    return v.lane_min(low), v.lane_max(high)


@inlined
def _prefetch_some(X: np.ndarray, rows: np.ndarray, first: int) -> int:
    """Fetch a few rows from ``first`` on, and return where to go on."""
    for i in range(first, min(first + _ROWS_PREFETCHED_AT_ONCE, len(rows))):
        row = rows[np.uint64(i)]
        for column in range(0, X.shape[1], v.CACHE_LINE_BYTES // X.itemsize):
            v.prefetch(X, (row, column))
        v.prefetch(X, (row, X.shape[1] - 1))
    return first + _ROWS_PREFETCHED_AT_ONCE


@inlined
def _imbalance(projections: np.ndarray, threshold: float) -> float:
    """How far a cut's share of the rows is from its share of the range: near zero on evenly spread noise."""
    low, high, n_left = projections[0], projections[0], 0
    for value in projections:
        low, high = value if value < low else low, value if value > high else high
        n_left += value <= threshold
    if not low <= threshold < high:
        return 0.0
    return abs(n_left / len(projections) - (threshold - low) / (high - low))


@inlined
def _partition(stack: np.ndarray, start: int, size: int, projections: np.ndarray, threshold: float) -> Any:
    """Split the rows a vector at a time, without a branch to mispredict, and count those that go left."""
    left, right = start, start + size + _LANES
    for i in range(0, size, _LANES):
        rows, is_row = v.load(stack, start + i, _LANES), v.count_from(np.int32(i), _LANES) < size
        bits = v.mask_bits((v.load(projections, i, _LANES) <= threshold) & is_row)
        v.store(stack, left, v.permute(rows, v.load(_SET_LANES_FIRST, bits * _LANES, _LANES)))
        v.store(stack, right, v.permute(rows, v.load(_SET_LANES_FIRST, (bits ^ _EVERY_LANE) * _LANES, _LANES)))
        left, right = left + v.bit_count(bits), right + _LANES - v.bit_count(bits)
    return left - start
