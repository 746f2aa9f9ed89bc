"""Kernels that work on the locations within a radius of each query, without ever listing them.

"Within" is always ``pair_distance <= radius``; keys only settle the pairs that are clear either way.
"""

from typing import Any

import numpy as np

from oddrow.neighbors.distances import pair_distance
from oddrow.neighbors.kdtree.group import (
    COARSEST_SLACKS,
    RETIRED,
    Group,
    Queries,
    Search,
    grid_steps,
    is_leaf,
    key_bounds,
    load_group,
    next_leaf,
    push_children,
    reaches,
    scan_leaf,
)
from oddrow.neighbors.kdtree.tree import LANES
from oddrow.neighbors.kdtree.union_find import find, union
from oddrow.runtime import vector as v
from oddrow.runtime.jit import inlined, kernel

# What is known of a node's members; any other value is a member whose set holds them all.
SEVERAL_SETS, _NO_MEMBERS = -1, -2


@inlined
def _start(search: Search, queries: Queries, index: int, group: Group, radius: float) -> tuple[bool, Any, Any]:
    """Load a group. Returns whether it is on the grid, the keys that are surely within, and the limits."""
    active, on_grid = load_group(search, queries, index, group)
    on_grid &= grid_steps(search, radius) > COARSEST_SLACKS * search.grid.slack
    sure, limit = key_bounds(search, on_grid, radius)
    return on_grid, sure, v.select(active, limit, RETIRED)


@inlined
def _lanes_within(search: Search, group: Group, on_grid: bool, hit: int, sure: Any, limits: Any, radius: float) -> Any:
    location, keys = group.hits[hit], v.load(group.keys, hit * LANES, LANES)
    if on_grid and search.grid.norms[location] >= search.grid.inside_norm:
        sure = np.int32(RETIRED)
    within = keys <= limits
    unsure = v.mask_bits(within & (keys > sure))
    while unsure:
        lane, unsure = v.lowest_bit(unsure), unsure & (unsure - 1)
        if pair_distance(search.space, search.tree.points[group.rows[lane]], search.tree.points[location]) > radius:
            within &= v.count_from(np.int32(0), LANES) != lane
    return within


@kernel
def sum_within(
    search: Search,
    queries: Queries,
    first: int,
    last: int,
    group: Group,
    radius: float,
    weights: np.ndarray,
    enough: float,
    root: int,
    budget: int,
    totals: np.ndarray,
) -> None:
    """Add the weights around each query that lie under ``root`` to its total, stopping at ``enough``.

    A total becomes NaN if ``budget`` locations did not settle it.
    """
    for index in range(first, last):
        on_grid, sure, limits = _start(search, queries, index, group, radius)
        sums = v.gather(totals[:, None], v.convert(v.load(group.rows, 0, LANES), np.int64), 0)
        group.pending[0], n_pending, remaining = root, 1, budget
        while v.mask_bits(limits != RETIRED):
            leaf, n_pending = next_leaf(search, group, on_grid, limits, n_pending)
            if leaf < 0:
                break
            if remaining <= 0:
                sums = v.select(limits == RETIRED, sums, np.nan)
                break
            node = search.tree.nodes[leaf]
            for hit in range(scan_leaf(search, group, on_grid, node, limits, 0)):
                within = _lanes_within(search, group, on_grid, hit, sure, limits, radius)
                sums += v.select(within, weights[group.hits[hit]], 0.0)
            limits, remaining = v.select(sums >= enough, RETIRED, limits), remaining - (node.stop - node.start)
        v.store(group.sums, 0, sums)
        for lane in range(queries.starts[index + 1] - queries.starts[index]):
            totals[group.rows[lane]] = group.sums[lane]


@kernel
def lowest_within(
    search: Search,
    queries: Queries,
    first: int,
    last: int,
    group: Group,
    radius: float,
    labels: np.ndarray,
    lowest: np.ndarray,
) -> None:
    """The lowest of the uint32 labels around each query."""
    for index in range(first, last):
        on_grid, sure, limits = _start(search, queries, index, group, radius)
        best = ~v.splat(np.uint32(0), LANES)
        n_pending = 1
        while n_pending:
            leaf, n_pending = next_leaf(search, group, on_grid, limits, n_pending)
            if leaf < 0:
                break
            for hit in range(scan_leaf(search, group, on_grid, search.tree.nodes[leaf], limits, 0)):
                within = _lanes_within(search, group, on_grid, hit, sure, limits, radius)
                best = v.select(within, v.minimum(best, labels[group.hits[hit]]), best)
        v.store(group.results, 0, v.reinterpret(best, np.int32))
        for lane in range(queries.starts[index + 1] - queries.starts[index]):
            lowest[group.rows[lane]] = group.results[lane]


@kernel
def join_within(
    search: Search,
    queries: Queries,
    first: int,
    last: int,
    group: Group,
    radius: float,
    is_member: np.ndarray,
    parents: np.ndarray,
    node_sets: np.ndarray,
) -> None:
    """Join each member's set with those of the earlier members around it.

    A lane passes over a node whose members are all in its own set, so a dense cluster costs no more than a sparse one.
    """
    lane_roots = group.results
    for index in range(first, last):
        on_grid, sure, limits = _start(search, queries, index, group, radius)
        for lane in range(LANES):
            lane_roots[lane] = find(parents, group.rows[lane]) if is_member[group.rows[lane]] else RETIRED
        roots = v.load(lane_roots, 0, LANES)
        limits = v.select(roots == RETIRED, RETIRED, limits)
        n_pending = 1
        while n_pending:
            n_pending -= 1
            at = group.pending[n_pending]
            node = search.tree.nodes[at]
            if node.start > group.rows[LANES - 1] or not reaches(search, group, on_grid, at, limits):
                continue
            if node_sets[at] == SEVERAL_SETS:
                node_sets[at] = _common_set(search, node, is_member, parents, node_sets)
            known, wanted = node_sets[at], limits
            if known >= 0:
                wanted = v.select(roots == find(parents, known), RETIRED, limits)
            if known == _NO_MEMBERS or not v.mask_bits(wanted != RETIRED):
                continue
            if not is_leaf(search, node):
                n_pending = push_children(node, group, n_pending)
                continue
            for hit in range(scan_leaf(search, group, on_grid, node, wanted, 0)):
                if not is_member[group.hits[hit]]:
                    continue
                root = find(parents, group.hits[hit])
                others = v.select(roots == root, RETIRED, wanted)
                within = _lanes_within(search, group, on_grid, hit, sure, others, radius)
                while v.mask_bits(within):
                    v.store(lane_roots, 0, roots)
                    own = lane_roots[v.lowest_bit(v.mask_bits(within))]
                    joined = union(parents, own, root)
                    roots, root = v.select((roots == own) | (roots == root), joined, roots), joined
                    within &= roots != root


@inlined
def _common_set(search: Search, node: Any, is_member: np.ndarray, parents: np.ndarray, node_sets: np.ndarray) -> Any:
    """Sets only ever merge, so a node found to lie in one stays so."""
    common, leaf = np.int32(_NO_MEMBERS), is_leaf(search, node)
    for part in range(node.start, node.stop) if leaf else range(node.left, np.uint32(node.left + 2)):
        member = (np.int64(part) if is_member[part] else _NO_MEMBERS) if leaf else node_sets[part]
        if member == _NO_MEMBERS:
            continue
        if member == SEVERAL_SETS or 0 <= common != find(parents, member):
            return np.int32(SEVERAL_SETS)
        common = find(parents, member)
    return common


@kernel
def flatten(parents: np.ndarray) -> None:
    """Make every parent a root."""
    for member in range(len(parents)):
        parents[member] = parents[parents[member]]
