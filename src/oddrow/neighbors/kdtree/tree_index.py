"""The vector path's ``NeighborIndex``: prepares the tree and the queries, and shares groups among threads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.neighbors.distances import Space, is_squared
from oddrow.neighbors.duplicates import collapse
from oddrow.neighbors.kdtree.candidates import PRODUCT_NS, Candidates, find_candidates, slot_count
from oddrow.neighbors.kdtree.grid import build_grid, round_points
from oddrow.neighbors.kdtree.group import Group, Queries, Search
from oddrow.neighbors.kdtree.nearest import NeighborLists, Selection, find_nearest, kept_entries
from oddrow.neighbors.kdtree.tree import LANES, build_tree, leaf_starts, subtrees
from oddrow.neighbors.kdtree.within import SEVERAL_SETS, flatten, join_within, lowest_within, sum_within
from oddrow.runtime.arrays import as_matrix, is_sparse, require_finite, require_width
from oddrow.runtime.threads import run_chunks

MOST_ROWS = 2**30
_BLOCK_ENTRIES = 2**20
_COUNTING_ROUNDS = 8
_MANY_COLUMNS = 64
_NO_CANDIDATES, _MOST_CANDIDATE_NEIGHBORS, _SLOT_NS = Candidates.empty(0, 0), 128, 20


class TreeIndex:
    def __init__(self, X: Any, metric: str) -> None:
        rows = as_matrix(X.toarray() if is_sparse(X) else X)
        if not 0 < len(rows) <= MOST_ROWS:
            raise OddrowError(f"a neighbour search needs from 1 to {MOST_ROWS:,} rows, not {len(rows):,}")
        require_finite(rows)
        self.n_columns = rows.shape[1]
        space = Space.around(rows, metric)
        points = space.points(rows)
        self.first_rows, hashed = collapse(points)
        tree = build_tree(points, self.first_rows)
        del points
        position = np.empty(len(self.first_rows), np.uint32)
        position[hashed.take(self.first_rows)] = np.arange(len(position), dtype=np.uint32)
        self.locations = position.take(hashed)
        leaf_size = (
            32 if self.n_columns <= 3 else 64 if self.n_columns <= 12 else 256
        )  # boxes prune less in more columns
        self.search = Search(space, tree, build_grid(tree), leaf_size)
        leaves = np.sort(np.append(tree.nodes["start"][tree.nodes["left"] == 0], len(position)))
        # A group that is one leaf is compact; in many columns it matters more that no lane is empty.
        starts = leaves if self.n_columns <= _MANY_COLUMNS else None
        self.everywhere = self._from_locations(np.arange(len(position), dtype=np.uint32), starts)

    def nearest(self, k: int, X: Any = None) -> Callable[[Callable[[NeighborLists], object]], None]:
        queries = self.everywhere if X is None else self._from_rows(X)
        passes = _NearestPasses(self.search, queries, min(k, len(self.first_rows)))
        if X is None and passes.gains_from_candidates():
            passes.candidates = find_candidates(self.search, passes.k)
        return passes

    def is_dense(self, radius: float, weights: np.ndarray, enough: float) -> tuple[np.ndarray, np.ndarray]:
        totals, lightest = np.zeros(len(weights)), weights.min()
        stop_at = float(enough) if lightest >= 0 else np.inf  # a negative weight can take a total back down
        # Most rows find enough nearby. The rest search the tree part by part, regrouped so that few lanes idle.
        nearby = int(min(8 * self.search.leaf_size + 16 * enough, MOST_ROWS))
        self._within(sum_within, self.everywhere, "Counting neighbours", radius, weights, stop_at, 0, nearby, totals)
        unsettled = np.flatnonzero(np.isnan(totals))
        totals[unsettled] = 0
        for part in subtrees(self.search.tree.nodes, max(nearby, len(totals) // _COUNTING_ROUNDS)):
            queries = self._from_locations(unsettled)
            self._within(
                sum_within, queries, "Counting far neighbours", radius, weights, stop_at, part, MOST_ROWS, totals
            )
            unsettled = unsettled[totals[unsettled] < stop_at]
        return totals >= enough, (totals != weights) | (lightest < 1)

    def connect(self, radius: float, is_member: np.ndarray) -> np.ndarray:
        parents = np.arange(len(is_member), dtype=np.int32)
        node_sets = np.full(len(self.search.tree.nodes), SEVERAL_SETS, np.int32)
        self._within(join_within, self.everywhere, "Joining clusters", radius, is_member, parents, node_sets)
        flatten(parents)
        return parents

    def lowest_label(self, radius: float, labels: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        lowest, queries = np.empty_like(labels), self._from_locations(np.flatnonzero(wanted))
        self._within(lowest_within, queries, "Attaching borders", radius, labels, lowest)
        return lowest[queries.rows]

    def points(self, X: Any) -> np.ndarray:
        """New rows, as the points that kernels compare."""
        rows = as_matrix(X.toarray() if is_sparse(X) else X)
        require_width(rows, self.n_columns)
        require_finite(rows)
        return self.search.space.points(rows)

    def _within(self, kernel: Any, queries: Queries, label: str, radius: float, *arguments: Any) -> None:
        def task(first: int, last: int) -> None:
            group = Group.empty(self.search, self.search.leaf_size)
            kernel(self.search, queries, first, last, group, float(radius), *arguments)

        run_chunks(task, len(queries.starts) - 1, item_ns=_group_ns(self.search) / 4, label=label)

    def _from_locations(self, rows: np.ndarray, starts: np.ndarray | None = None) -> Queries:
        grid, starts = self.search.grid, _even_groups(len(rows)) if starts is None else starts
        return Queries(self.search.tree.points, grid.pairs, grid.norms, rows.astype(np.uint32, copy=False), starts)

    def _from_rows(self, X: Any) -> Queries:
        points, grid = self.points(X), self.search.grid
        cells = np.zeros((len(points), 2 * grid.pairs.shape[1]), np.int16)
        norms, places = np.empty(len(points), np.int32), np.empty(len(points), np.uint32)

        def prepare(start: int, stop: int) -> None:
            round_points(grid, points[start:stop], cells[start:stop], norms[start:stop])
            leaf_starts(self.search.tree.nodes, points[start:stop], places[start:stop])

        run_chunks(prepare, len(points), item_ns=100 + self.n_columns)
        return Queries(
            points, cells.view(np.int32), norms, np.argsort(places).astype(np.uint32), _even_groups(len(points))
        )


def _even_groups(n_queries: int) -> np.ndarray:
    return np.minimum(np.arange(0, n_queries + LANES, LANES), n_queries)


def _group_ns(search: Search) -> float:
    """Roughly what one group's search costs: the more columns, the more of the tree it scans."""
    n_locations, n_columns = search.tree.points.shape
    return 4000 + 0.3 * n_columns * min(n_locations, 50 * 2 ** min(n_columns / 2, 30))


class _NearestPasses:
    def __init__(self, search: Search, queries: Queries, k: int) -> None:
        self.search, self.queries, self.k = search, queries, k
        self.room = kept_entries(k, len(queries.rows))
        self.blocks: list[tuple[int, int, NeighborLists | None]] | None = None
        self.candidates = _NO_CANDIDATES

    def gains_from_candidates(self) -> bool:
        """Whether a few groups' walks meet so many locations that comparing all pairs once would be quicker."""
        n_locations, n_columns = self.search.tree.points.shape
        needed = n_locations / 2 + _SLOT_NS * slot_count(self.k) / (PRODUCT_NS * n_columns)
        if (
            needed > n_locations
            or self.k > _MOST_CANDIDATE_NEIGHBORS
            or not is_squared.py_func(self.search.space.metric)
        ):
            return False
        n_groups = len(self.queries.starts) - 1
        tried = range(n_groups // 10, n_groups, n_groups // 5 + 1)
        n_met: list[int] = []

        def walk(start: int, stop: int) -> None:
            n_met.extend([self._search(index, index + 1, lambda *_: None) for index in tried[start:stop]])

        run_chunks(walk, len(tried), item_ns=_group_ns(self.search))
        return sum(n_met) > needed * len(tried)

    def __call__(self, visit: Callable[[NeighborLists], object]) -> None:
        if self.blocks is not None:
            return self._revisit(self.blocks, visit)
        blocks = []

        def keep_and_visit(first: int, last: int, lists: NeighborLists) -> None:
            self.room -= len(lists.locations)
            blocks.append((first, last, lists if self.room >= 0 else None))
            visit(lists)

        run_chunks(
            lambda first, last: self._search(first, last, keep_and_visit),
            len(self.queries.starts) - 1,
            item_ns=_group_ns(self.search),
            label="Finding neighbours",
        )
        self.blocks = blocks
        return None

    def _revisit(self, blocks: list[tuple[int, int, Any]], visit: Callable[[NeighborLists], object]) -> None:
        def task(start: int, stop: int) -> None:
            for first, last, kept in blocks[start:stop]:
                if kept is None:
                    self._search(first, last, lambda _first, _last, lists: visit(lists))
                else:
                    visit(kept)

        run_chunks(task, len(blocks), item_ns=1 + 2 * self.k * len(self.queries.rows) / max(1, len(blocks)))

    def _search(self, first: int, last: int, receive: Callable[[int, int, NeighborLists], object]) -> int:
        """Returns how many locations the walks met on the grid."""
        most_hits, starts = (
            max(len(self.search.tree.points), LANES * self.candidates.keys.shape[1]),
            self.queries.starts,
        )
        group, selection = Group.empty(self.search, most_hits), Selection.empty(self.k, most_hits)
        spare = 2 * LANES * self.k
        while first < last:
            rows = self.queries.rows[starts[first] : starts[last]]
            capacity = min(len(rows) * self.k, _BLOCK_ENTRIES) + spare
            found = NeighborLists(
                rows, np.empty(len(rows) + 1, np.int64), np.empty(capacity, np.uint32), np.empty(capacity)
            )
            done = find_nearest(self.search, self.queries, first, last, self.candidates, group, selection, found)
            if done > first:
                count = starts[done] - starts[first]
                receive(first, done, found._replace(rows=rows[:count], starts=found.starts[: count + 1]))
            if done < last:
                spare = min(4 * spare, _BLOCK_ENTRIES) if done > first else 4 * spare
            first = done
        return selection.n_scanned[0]
