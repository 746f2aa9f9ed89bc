"""The kernel that finds each query's k nearest locations, and all that tie with the k-th.

The walk keeps only each lane's k smallest keys, by minima and maxima, to tighten its limit. Which locations those were
is read from the log afterwards, and they alone get a float64 distance.
"""

from typing import Any, NamedTuple

import numpy as np

from oddrow.neighbors.distances import TIE_TOLERANCE, from_sums, pair_sum
from oddrow.neighbors.kdtree.candidates import Candidates, log_candidates
from oddrow.neighbors.kdtree.group import (
    COARSEST_SLACKS,
    INFINITE_KEY,
    RETIRED,
    Group,
    Queries,
    Search,
    grid_steps,
    key_bounds,
    limits_beyond,
    load_group,
    next_leaf,
    scan_leaf,
)
from oddrow.neighbors.kdtree.tree import LANES
from oddrow.runtime import vector as v
from oddrow.runtime.jit import inlined, kernel

_WORD = 64
_MOST_RANKED, _RANK_LANES, _DISTANCE_LANES = 256, 32, 4
_TOO_COARSE, _NO_ROOM = -1, -2
_KEPT_PER_NEIGHBOR, _MOST_KEPT_PER_QUERY, _ALWAYS_KEPT = 4, 256, 2**23


class NeighborLists(NamedTuple):
    """Query ``rows[i]`` has the neighbours from ``starts[i]`` to ``starts[i + 1]``, by distance and then location."""

    rows: np.ndarray
    starts: np.ndarray
    locations: np.ndarray
    distances: np.ndarray


def kept_entries(k: int, n_queries: int) -> int:
    """How many entries of lists are worth keeping between passes. Ties can make each list as long as the table."""
    return _ALWAYS_KEPT + min(_KEPT_PER_NEIGHBOR * k, _MOST_KEPT_PER_QUERY) * n_queries


class Selection(NamedTuple):
    """One thread's workspace."""

    smallest: np.ndarray  # (k, LANES) keys, ascending
    lane_bits: np.ndarray  # for each hit, the lanes whose limit it is within
    locations: np.ndarray
    distances: np.ndarray
    keys: np.ndarray
    ranks: np.ndarray
    n_scanned: np.ndarray  # how many locations the walks have met on the grid

    @classmethod
    def empty(cls, k: int, most_hits: int) -> "Selection":
        return cls(
            v.aligned_empty(k * LANES, np.int32),
            np.empty(most_hits + _WORD, np.uint16),
            np.empty(_MOST_RANKED, np.uint32),
            np.empty(_MOST_RANKED),
            np.empty(_MOST_RANKED, np.int32),
            np.empty(_MOST_RANKED, np.uint32),
            np.zeros(1, np.int64),
        )


@kernel
def find_nearest(
    search: Search,
    queries: Queries,
    first: int,
    last: int,
    candidates: Candidates,
    group: Group,
    selection: Selection,
    found: NeighborLists,
) -> int:
    """Search from groups ``first`` to ``last``, or until ``found`` is full. Returns the first group not done."""
    k, grid_is_fine = len(selection.smallest) // LANES, True
    found.starts[0] = 0
    for index in range(first, last):
        active, on_grid = load_group(search, queries, index, group)
        n_queries = queries.starts[index + 1] - queries.starts[index]
        on_grid &= grid_is_fine
        starts = found.starts[queries.starts[index] - queries.starts[first] :]
        while True:
            outcome = log_candidates(candidates, group, n_queries) if on_grid else 0
            if not outcome:
                outcome = _walk(search, group, on_grid, active, selection)
            if outcome != _TOO_COARSE:
                outcome = _collect(search, queries, group, on_grid, n_queries, outcome, selection, starts, found)
            if outcome != _TOO_COARSE:
                break
            on_grid = False
        if outcome == _NO_ROOM:
            return index
        # The next group lies nearby, so its neighbours are about as far.
        last_radius = found.distances[starts[n_queries - 1] + k - 1]
        grid_is_fine = on_grid or grid_steps(search, last_radius) > COARSEST_SLACKS * search.grid.slack
    return last


@inlined
def _walk(search: Search, group: Group, on_grid: bool, active: Any, selection: Selection) -> int:
    """Log every location within the final limits, which go to the group's results. Returns the log's length."""
    smallest = selection.smallest
    none = v.splat(np.int32(INFINITE_KEY), LANES)
    for offset in range(0, len(smallest), LANES):
        v.store(smallest, offset, none)
    limits = v.select(active, none, RETIRED)
    coarse_key = np.int32((COARSEST_SLACKS * search.grid.slack) ** 2 if on_grid else RETIRED)
    # New keys wait, sorted, until some lane has four: one pass over the k smallest then serves many hits.
    first = second = third = fourth = none
    group.pending[0], n_pending, n_hits, n_coarse = 0, 1, 0, 0
    while True:
        leaf, n_pending = next_leaf(search, group, on_grid, limits, n_pending)
        if leaf < 0:
            break
        node = search.tree.nodes[leaf]
        selection.n_scanned[0] += on_grid * (node.stop - node.start)
        n_earlier, n_hits = n_hits, scan_leaf(search, group, on_grid, node, limits, n_hits)
        for hit in range(n_earlier, n_hits):
            keys = v.load(group.keys, hit * LANES, LANES)
            n_coarse += v.mask_bits(keys <= coarse_key) != 0
            first, keys = _ordered(first, keys)
            second, keys = _ordered(second, keys)
            third, keys = _ordered(third, keys)
            fourth = v.minimum(fourth, keys)
            if v.mask_bits(fourth < limits):
                limits = v.select(active, _merge(search, on_grid, smallest, first, second, third, fourth), RETIRED)
                first = second = third = fourth = none
        if n_coarse > 8 * (len(smallest) // LANES + LANES):
            return _TOO_COARSE
    limits = v.select(active, _merge(search, on_grid, smallest, first, second, third, fourth), RETIRED)
    v.store(group.results, 0, limits)
    return n_hits


@inlined
def _ordered(first: Any, second: Any) -> tuple[Any, Any]:
    return v.minimum(first, second), v.maximum(first, second)


@inlined
def _merge(
    search: Search, on_grid: bool, smallest: np.ndarray, first: Any, second: Any, third: Any, fourth: Any
) -> Any:
    """Merge four ascending keys into the k smallest, and return limits that admit whatever may tie with the k-th."""
    kth = first
    for offset in range(0, len(smallest), LANES):
        kth, carried = _ordered(v.load(smallest, offset, LANES), first)
        v.store(smallest, offset, kth)
        first, carried = _ordered(carried, second)
        second, carried = _ordered(carried, third)
        third, fourth = _ordered(carried, fourth)
    return limits_beyond(search, kth) if on_grid else kth + 2


@inlined
def _collect(
    search: Search,
    queries: Queries,
    group: Group,
    on_grid: bool,
    n_queries: int,
    n_hits: int,
    selection: Selection,
    starts: np.ndarray,
    found: NeighborLists,
) -> int:
    """Turn the log into each query's list."""
    limits, lane_bits, n_kept = v.load(group.results, 0, LANES), selection.lane_bits, np.uint64(0)
    for hit in range(n_hits):
        bits = v.mask_bits(v.load(group.keys, hit * LANES, LANES) <= limits)
        lane_bits[n_kept], group.hits[n_kept] = bits, group.hits[hit]
        n_kept += np.uint64(bits != 0)
    v.store(lane_bits, n_kept, v.splat(np.uint16(0), _WORD))
    k = len(selection.smallest) // LANES
    for lane in range(n_queries):
        locations, distances = found.locations[starts[lane] :], found.distances[starts[lane] :]
        if len(locations) < np.int64(n_kept) + _DISTANCE_LANES:
            return _NO_ROOM
        count = np.uint64(0)
        for word in range(0, np.int64(n_kept), _WORD):
            bits = v.mask_bits(v.load(lane_bits, word, _WORD) & (1 << lane) != 0)
            while bits:
                locations[count] = group.hits[np.uint64(word + v.lowest_bit(bits))]
                bits, count = bits & (bits - 1), count + np.uint64(1)
        query, length = queries.points[group.rows[lane]], np.int64(count)
        for i in range(length):
            distances[i] = pair_sum(search.space.metric, query, search.tree.points[locations[i]])
        v.store(distances, length, v.splat(0.0, _DISTANCE_LANES))
        for i in range(0, length, _DISTANCE_LANES):
            v.store(distances, i, from_sums(search.space, v.load(distances, i, _DISTANCE_LANES)))
        _sort(locations[:length], distances[:length], selection)
        radius = distances[k - 1] * (1 + TIE_TOLERANCE)
        if on_grid and key_bounds(search, on_grid, radius)[1] > group.results[lane]:
            return _TOO_COARSE  # a point from outside the grid's ball posed as a near one
        while distances[length - 1] > radius:
            length -= 1
        starts[lane + 1] = starts[lane] + length
    return 0


@inlined
def _sort(locations: np.ndarray, distances: np.ndarray, selection: Selection) -> None:
    """By distance, then location. A short list is first ranked roughly, without branches; Shell's sort finishes."""
    length, gap = len(locations), 1
    if length <= _MOST_RANKED:
        keys = selection.keys
        for i in range(length):
            selection.locations[i], selection.distances[i] = locations[i], distances[i]
            # The low bits make every key differ.
            keys[i] = np.float64(distances[i]).view(np.int64) >> 32 & -_MOST_RANKED | i
        for offset in range(0, length, _RANK_LANES):
            some, ranks = v.load(keys, offset, _RANK_LANES), v.splat(np.uint32(0), _RANK_LANES)
            for i in range(length):
                ranks += v.convert(some > keys[i], np.uint32)
            v.store(selection.ranks, offset, ranks)
        for i in range(length):
            locations[selection.ranks[i]], distances[selection.ranks[i]] = (
                selection.locations[i],
                selection.distances[i],
            )
    else:
        while gap < length // 9:
            gap = 3 * gap + 1
    while gap:
        for i in range(gap, length):
            location, distance, at = locations[i], distances[i], i
            if distances[np.uint64(i - gap)] < distance:
                continue
            while at >= gap and (distances[at - gap], locations[at - gap]) > (distance, location):
                locations[at], distances[at] = locations[at - gap], distances[at - gap]
                at -= gap
            locations[at], distances[at] = location, distance
        gap //= 3
