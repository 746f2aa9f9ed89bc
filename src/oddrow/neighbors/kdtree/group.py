"""A group of ``LANES`` queries on its way through the tree: the steps that every search is made of.

A *key* is an int32 that rises with distance. On the grid it is the squared grid distance. Off the grid (for other
metrics, or where the grid is too coarse) it is the top half of the bits of the float64 sum over columns. Each lane has
a key *limit*, or ``RETIRED`` once it wants nothing more. Locations within some lane's limit are *hits*, and are
appended to the group's log with their keys.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from oddrow.neighbors.distances import Space, accumulate, is_squared, to_sum
from oddrow.neighbors.kdtree.grid import Grid
from oddrow.neighbors.kdtree.tree import LANES, MOST_LEVELS, Tree
from oddrow.runtime import vector as v
from oddrow.runtime.jit import inlined

RETIRED = -1
INFINITE_KEY = 0x7FF00000
COARSEST_SLACKS = 6  # the grid filters poorly at distances below this many times its slack
BATCH = 4

_HAS_WIDE_REGISTERS, _LONG_ROW_PAIRS = v.FLOAT32_LANES >= LANES, 12


class Search(NamedTuple):
    space: Space
    tree: Tree
    grid: Grid
    leaf_size: int  # nodes up to this size are scanned rather than opened


class Queries(NamedTuple):
    """Points to search from. Group g is ``rows[starts[g] : starts[g + 1]]``."""

    points: np.ndarray
    pairs: np.ndarray
    norms: np.ndarray
    rows: np.ndarray
    starts: np.ndarray


class Group(NamedTuple):
    """One thread's workspace. The first three are laid out column by column, a lane for each query."""

    points: np.ndarray
    pairs: np.ndarray
    doubled: np.ndarray  # the pairs times -2
    norms: np.ndarray
    rows: np.ndarray  # spare lanes repeat the last query
    results: np.ndarray  # this and the next let a search read single lanes of a vector
    sums: np.ndarray
    pending: np.ndarray
    hits: np.ndarray
    keys: np.ndarray

    @classmethod
    def empty(cls, search: Search, most_hits: int) -> "Group":
        n_columns, n_pairs = search.tree.points.shape[1], search.grid.pairs.shape[1]
        return cls(
            v.aligned_empty(n_columns * LANES, np.float64),
            v.aligned_empty(n_pairs * LANES, np.int32),
            v.aligned_empty(n_pairs * LANES, np.int32),
            np.empty(LANES, np.int32),
            np.empty(LANES, np.uint32),
            np.empty(LANES, np.int32),
            np.empty(LANES),
            np.empty(MOST_LEVELS, np.uint32),
            np.empty(most_hits + LANES, np.uint32),
            v.aligned_empty((most_hits + LANES) * LANES, np.int32),
        )


@inlined
def load_group(search: Search, queries: Queries, index: int, group: Group) -> tuple[Any, bool]:
    """Returns the mask of the lanes in use, and whether the grid can serve them. The root is left pending."""
    rows = queries.rows[queries.starts[index] : queries.starts[index + 1]]
    on_grid = is_squared(search.space.metric)
    for lane in range(LANES):
        row = group.rows[lane] = rows[min(lane, len(rows) - 1)]
        for column in range(queries.points.shape[1]):
            group.points[column * LANES + lane] = queries.points[row, column]
        on_grid &= queries.norms[row] < search.grid.inside_norm
    load_cells(queries.pairs, queries.norms, group)
    group.pending[0] = 0
    return v.count_from(np.int32(0), LANES) < len(rows), on_grid


@inlined
def load_cells(pairs: np.ndarray, norms: np.ndarray, group: Group) -> None:
    """Put the grid points of the group's rows in its lanes."""
    rows = v.load(group.rows, 0, LANES)
    v.store(group.norms, 0, v.gather(norms[:, None], rows, 0))
    for pair in range(pairs.shape[1]):
        cells = v.gather(pairs, rows, pair)
        v.store(group.pairs, pair * LANES, cells)
        v.store(group.doubled, pair * LANES, v.reinterpret(v.reinterpret(cells, np.int16) * -2, np.int32))


@inlined
def limits_beyond(search: Search, kth_keys: Any) -> Any:
    """Grid limits that admit whatever may be as near as the locations with these keys."""
    steps = v.square_root(v.convert(kth_keys, np.float32)) + (2 * search.grid.slack + 0.05)
    return v.convert(v.minimum(steps * steps, INFINITE_KEY), np.int32)


@inlined
def grid_steps(search: Search, distance: float) -> float:
    return math.sqrt(to_sum(search.space, distance)) * search.grid.steps_per_unit


@inlined
def key_bounds(search: Search, on_grid: bool, distance: float) -> tuple[Any, Any]:
    """Keys up to the first are surely within the distance, and keys above the second surely beyond it."""
    if on_grid:
        steps, slack = grid_steps(search, distance), search.grid.slack
        sure = min((steps - slack) ** 2, INFINITE_KEY) if steps > slack else RETIRED
        return np.int32(sure), np.int32(min((steps + slack) ** 2, INFINITE_KEY))
    key = np.float64(to_sum(search.space, distance)).view(np.int64) >> 32
    return np.int32(key - 2), np.int32(key + 1)


@inlined
def is_leaf(search: Search, node: Any) -> bool:
    return node.stop - node.start <= search.leaf_size


@inlined
def push_children(node: Any, group: Group, n_pending: int) -> int:
    """The child that holds the middle query is visited first."""
    right_first = group.points[node.column * LANES + LANES // 2] >= node.cut
    group.pending[n_pending], group.pending[n_pending + 1] = node.left + 1 - right_first, node.left + right_first
    return n_pending + 2


@inlined
def reaches(search: Search, group: Group, on_grid: bool, index: int, limits: Any) -> bool:
    """Whether the node's box is within some lane's limit."""
    if on_grid:
        low, high = search.grid.boxes[index, 0], search.grid.boxes[index, 1]
        keys = v.splat(np.int32(0), LANES)
        for pair in range(len(low)):
            query = _cells(group.pairs, pair * LANES)
            gap = query - v.minimum(v.maximum(query, _repeated(low[pair])), _repeated(high[pair]))
            keys += v.pair_products(gap, gap)
        return v.mask_bits(keys <= limits) != 0
    low, high = search.tree.boxes[index, 0], search.tree.boxes[index, 1]
    sums = v.splat(0.0, LANES)
    for column in range(len(low)):
        point = v.load(group.points, column * LANES, LANES)
        sums = accumulate(search.space.metric, sums, point - v.minimum(v.maximum(point, low[column]), high[column]))
    return v.mask_bits(_top_bits(sums) <= limits) != 0


@inlined
def next_leaf(search: Search, group: Group, on_grid: bool, limits: Any, n_pending: int) -> tuple[Any, int]:
    """The next leaf within some lane's limit, or -1 at the end of the walk, and how many nodes are still pending."""
    while n_pending:
        n_pending -= 1
        index = group.pending[n_pending]
        if reaches(search, group, on_grid, index, limits):
            if is_leaf(search, search.tree.nodes[index]):
                return np.int64(index), n_pending
            n_pending = push_children(search.tree.nodes[index], group, n_pending)
    return -1, 0


@inlined
def scan_leaf(search: Search, group: Group, on_grid: bool, node: Any, limits: Any, n_hits: int) -> int:
    """Log the node's hits after the first ``n_hits``, and return how many there now are."""
    if not on_grid:
        for location in range(node.start, node.stop):
            point, sums = search.tree.points[location], v.splat(0.0, LANES)
            for column in range(len(point)):
                sums = accumulate(
                    search.space.metric, sums, v.load(group.points, column * LANES, LANES) - point[column]
                )
            n_hits = _log(group, location, _top_bits(sums), limits, True, n_hits)
        return n_hits
    own_norms = v.load(group.norms, 0, LANES)
    partial_limits = limits - own_norms
    for at in range(np.uint64(node.start), np.uint64(node.stop), np.uint64(BATCH)):
        first, second, third, fourth = batch_keys(search.grid, group, at)
        if v.mask_bits(v.minimum(v.minimum(first, second), v.minimum(third, fourth)) <= partial_limits):
            head = np.int64(at)
            n_hits = _log(group, head, first + own_norms, limits, True, n_hits)
            n_hits = _log(group, head + 1, second + own_norms, limits, head + 1 < node.stop, n_hits)
            n_hits = _log(group, head + 2, third + own_norms, limits, head + 2 < node.stop, n_hits)
            n_hits = _log(group, head + 3, fourth + own_norms, limits, head + 3 < node.stop, n_hits)
    return n_hits


@inlined
def batch_keys(grid: Grid, group: Group, at: Any) -> tuple[Any, Any, Any, Any]:
    """The keys of ``BATCH`` locations from ``at`` on, less the lanes' own norms.

    Integers are exact, so the squared distance can be expanded into norms and a product without cancelling.
    """
    batch, norms = grid.pairs[at:], grid.norms[at:]
    keys = v.splat(norms[0], LANES), v.splat(norms[1], LANES), v.splat(norms[2], LANES), v.splat(norms[3], LANES)
    in_twos = 0
    if _HAS_WIDE_REGISTERS and batch.shape[1] >= _LONG_ROW_PAIRS:  # four sums would each wait for their last step
        zero, in_twos = v.splat(np.int32(0), LANES), batch.shape[1] & -2
        odd = zero, zero, zero, zero
        for pair in range(0, in_twos, 2):
            keys, odd = _add_products(keys, batch, group, pair), _add_products(odd, batch, group, pair + 1)
        keys = keys[0] + odd[0], keys[1] + odd[1], keys[2] + odd[2], keys[3] + odd[3]
    for pair in range(in_twos, batch.shape[1]):
        keys = _add_products(keys, batch, group, pair)
    return keys


@inlined
def _add_products(keys: Any, batch: np.ndarray, group: Group, pair: int) -> tuple[Any, Any, Any, Any]:
    query, at = _cells(group.doubled, pair * LANES), np.uint64(pair)
    return (
        keys[0] + v.pair_products(query, _repeated(batch[0, at])),
        keys[1] + v.pair_products(query, _repeated(batch[1, at])),
        keys[2] + v.pair_products(query, _repeated(batch[2, at])),
        keys[3] + v.pair_products(query, _repeated(batch[3, at])),
    )


@inlined
def _log(group: Group, location: int, keys: Any, limits: Any, in_node: bool, n_hits: int) -> int:
    group.hits[np.uint64(n_hits)] = location
    v.store(group.keys, n_hits * LANES, keys)
    return n_hits + (in_node & (v.mask_bits(keys <= limits) != 0))


@inlined
def _cells(pairs: np.ndarray, offset: int) -> Any:
    return v.reinterpret(v.load(pairs, offset, LANES), np.int16)


@inlined
def _repeated(pair: int) -> Any:
    return v.reinterpret(v.splat(pair, LANES), np.int16)


@inlined
def _top_bits(sums: Any) -> Any:
    return v.convert(v.reinterpret(sums, np.uint64) >> 32, np.int32)
