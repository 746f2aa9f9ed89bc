"""Every location's possible nearest, from one comparison of each pair that serves both its ends.

Where the tree cannot prune, this halves the products, which are nearly all the work. A location has a fixed number of
slots for others within its key limit. Whenever they are full, the limit drops to that of the k-th smallest key. A
location whose slots stay full, as ties and a coarse grid can make them, is retired and left to the ordinary search.

Locations are cut into a power of two of blocks. Round r compares each block i with block i XOR r, so no two threads
touch one location, and blocks that are close in the tree meet first.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from oddrow.neighbors.kdtree.group import (
    BATCH,
    INFINITE_KEY,
    RETIRED,
    Group,
    Search,
    batch_keys,
    limits_beyond,
    load_cells,
)
from oddrow.neighbors.kdtree.tree import LANES
from oddrow.runtime import progress
from oddrow.runtime import vector as v
from oddrow.runtime.jit import inlined, kernel
from oddrow.runtime.threads import run_chunks, thread_count

PRODUCT_NS = 0.11 / v.FLOAT32_LANES  # one column of one pair
_SLOTS_PER_NEIGHBOR = 4
_BLOCK_PAIR_NS = 30e6


class Candidates(NamedTuple):
    limits: np.ndarray  # padded to whole groups
    counts: np.ndarray
    locations: np.ndarray  # (locations, slots)
    keys: np.ndarray

    @classmethod
    def empty(cls, n_locations: int, k: int) -> "Candidates":
        limits, shape = np.full(n_locations + LANES, RETIRED, np.int32), (n_locations, slot_count(k))
        limits[:n_locations] = INFINITE_KEY
        return cls(limits, np.zeros(n_locations, np.int32), np.empty(shape, np.uint32), np.empty(shape, np.int32))


def slot_count(k: int) -> int:
    return LANES * (2 + _SLOTS_PER_NEIGHBOR * k // LANES)


def find_candidates(search: Search, k: int) -> Candidates:
    n_locations, n_columns = search.tree.points.shape
    candidates = Candidates.empty(n_locations, k)
    wanted = max(4 * thread_count(), n_locations / math.sqrt(_BLOCK_PAIR_NS / (PRODUCT_NS * n_columns)))
    n_blocks = 2 ** math.ceil(math.log2(wanted))
    n_groups = -(-n_locations // LANES)
    edges = np.minimum(np.arange(n_blocks + 1) * n_groups // n_blocks * LANES, n_locations).tolist()

    def compare_round(pairs: list[tuple[int, int]]) -> None:
        def compare(start: int, stop: int) -> None:
            group = Group.empty(search, BATCH)
            for later, earlier in pairs[start:stop]:
                _compare(search, k, *edges[later : later + 2], *edges[earlier : earlier + 2], group, candidates)

        run_chunks(compare, len(pairs), item_ns=PRODUCT_NS * n_columns * (n_locations / n_blocks) ** 2)

    for turn in range(n_blocks):
        compare_round([(block, block ^ turn) for block in range(n_blocks) if block >= block ^ turn])
        progress.listener().advance("Comparing rows", turn + 1, n_blocks)
    run_chunks(lambda start, stop: _tighten_all(search, k, start, stop, candidates), n_locations, item_ns=20 * k)
    return candidates


@kernel
def _compare(
    search: Search, k: int, start: int, stop: int, other_start: int, other_stop: int, group: Group, found: Candidates
) -> None:
    """Compare each location of one range with those of another that do not come after it."""
    limits, grid = found.limits, search.grid
    for first in range(start, stop, LANES):
        for lane in range(LANES):
            group.rows[lane] = min(first + lane, stop - 1)
        load_cells(grid.pairs, grid.norms, group)
        rows, norms = v.count_from(np.int32(first), LANES), v.load(group.norms, 0, LANES)
        for at in range(other_start, min(other_stop, first + LANES), BATCH):
            own_limits, is_wanted = v.load(limits, first, LANES), rows < 0
            for offset, partial in enumerate(batch_keys(grid, group, np.uint64(at))):
                is_wanted |= partial + norms <= v.maximum(own_limits, limits[np.uint64(at + offset)])
                v.store(group.keys, offset * LANES, partial + norms)
            if not v.mask_bits(is_wanted):
                continue
            bits = 0  # a lane for each pair of the batch that its first end wants; then the same for its second
            for side in range(2):
                for offset in range(BATCH):
                    keys, other = v.load(group.keys, offset * LANES, LANES), at + offset
                    if side:
                        within = (keys <= limits[np.uint64(other)]) & (rows > other) & (rows < stop)
                    else:
                        within = (keys <= own_limits) & (rows >= other)
                    bits |= v.mask_bits(within) << offset * LANES
                while bits:
                    pair, bits = np.uint64(v.lowest_bit(bits)), bits & (bits - 1)
                    ends = first + np.int64(pair) % LANES, at + np.int64(pair) // LANES
                    _offer(search, k, ends[side], ends[1 - side], group.keys[pair], found)


@inlined
def _offer(search: Search, k: int, location: Any, other: Any, key: int, found: Candidates) -> None:
    at = np.uint64(location)
    slot = np.uint64(found.counts[at])
    found.locations[at, slot], found.keys[at, slot] = other, key
    found.counts[at] += 1
    if found.counts[at] == found.keys.shape[1]:
        _tighten(search, k, at, found)


@kernel
def _tighten_all(search: Search, k: int, start: int, stop: int, found: Candidates) -> None:
    for location in range(start, stop):
        found.keys[location, found.counts[location] :] = INFINITE_KEY
        _tighten(search, k, np.uint64(location), found)


@inlined
def _tighten(search: Search, k: int, location: Any, found: Candidates) -> None:
    """Lower a location's limit, and empty the slots that are beyond it."""
    keys, others = found.keys[location], found.locations[location]
    low, high = np.int64(0), np.int64(found.limits[location])
    while high - low > 1 + (high >> 12):  # bisects for a key that is the k-th smallest or barely more
        middle, counts = (low + high) >> 1, v.splat(np.int32(0), LANES)
        for offset in range(0, len(keys), LANES):
            counts += v.convert(v.load(keys, offset, LANES) <= middle, np.int32)
        low, high = (low, middle) if v.lane_sum(counts) >= k else (middle, high)
    limit = min(found.limits[location], v.lane_sum(limits_beyond(search, v.splat(np.int32(high), 1))))
    n_kept = np.uint64(0)
    for slot in range(found.counts[location]):
        key = keys[n_kept] = keys[slot]
        others[n_kept] = others[slot]
        n_kept += np.uint64(key <= limit)
    is_crowded = 8 * np.int64(n_kept) > 7 * len(keys)
    found.limits[location], found.counts[location] = (RETIRED, 0) if is_crowded else (limit, np.int64(n_kept))


@inlined
def log_candidates(found: Candidates, group: Group, n_queries: int) -> int:
    """Fill the group's log and results as a walk would. Returns the log's length, or 0 if the group must walk."""
    n_hits, lanes = 0, v.count_from(np.int32(0), LANES)
    v.store(group.results, 0, v.splat(np.int32(RETIRED), LANES))
    for lane in range(n_queries):
        row = group.rows[lane]
        if row >= len(found.counts) or found.limits[row] == RETIRED:
            return 0
        group.results[lane] = found.limits[row]
        for slot in range(found.counts[row]):
            group.hits[n_hits] = found.locations[row, slot]
            v.store(group.keys, n_hits * LANES, v.select(lanes == lane, found.keys[row, slot], INFINITE_KEY + 1))
            n_hits += 1
    return n_hits
