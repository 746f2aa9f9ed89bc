"""A kd-tree over distinct points.

A node owns a range of the sorted points, and a split's children are ``left`` and ``left + 1``, after their parent.
Large nodes are cut at the mean of their most varied column, which keeps clusters and tied values together. Small ones
are cut at a multiple of ``LANES`` points, so that most leaves fill a group of queries.
"""

from typing import Any, NamedTuple

import numpy as np

from oddrow.runtime.jit import inlined, kernel
from oddrow.runtime.threads import run_chunks, thread_count

LANES = 16
MOST_LEVELS = 1024  # no split is more uneven than _MOST_UNEVEN, so no tree of 2**32 points is deeper
NODE = np.dtype(
    [("start", np.uint32), ("stop", np.uint32), ("left", np.uint32), ("column", np.uint32), ("cut", np.float64)]
)

_MOST_UNEVEN = 32
_SMALL_NODE = 12 * LANES
_SAMPLE_ROWS = 32
_SUBTREES_PER_THREAD, _SMALLEST_SUBTREE_NS = 2, 500_000


class Tree(NamedTuple):
    points: np.ndarray
    nodes: np.ndarray
    boxes: np.ndarray  # (nodes, 2, columns): the lowest and highest values in each node


def build_tree(points: np.ndarray, order: np.ndarray) -> Tree:
    """The tree of ``points[order]``. Sorts ``order`` in place into the tree's order."""
    point_ns = 50 + 3 * points.shape[1]
    largest = max(len(order) // (_SUBTREES_PER_THREAD * thread_count()), _SMALLEST_SUBTREE_NS // point_ns) + LANES
    top = _split_range(points, order, 0, len(order), largest)
    open_nodes = np.flatnonzero(top["left"] == 0)
    sorted_points, parts = np.empty((len(order), points.shape[1])), dict[int, tuple[np.ndarray, np.ndarray]]()

    def finish(first: int, last: int) -> None:
        for node in open_nodes[first:last]:
            nodes = _split_range(points, order, int(top["start"][node]), int(top["stop"][node]), LANES)
            boxes = np.empty((len(nodes), 2, points.shape[1]))
            _fill_leaves(points, order, nodes, sorted_points, boxes)
            parts[node] = nodes, boxes

    run_chunks(finish, len(open_nodes), item_ns=point_ns * len(order) / len(open_nodes), label="Indexing rows")
    tree = Tree(sorted_points, *(parts[0] if len(top) == 1 else _grafted(top, parts)))
    _merge_boxes(tree.nodes, tree.boxes)
    return tree


def subtrees(nodes: np.ndarray, largest: int, root: int = 0) -> list[int]:
    """Nodes of up to ``largest`` points that together hold every point once."""
    start, stop, left, *_ = nodes[root].tolist()
    if stop - start <= largest or not left:
        return [root]
    return subtrees(nodes, largest, left) + subtrees(nodes, largest, left + 1)


def _grafted(top: np.ndarray, parts: dict[int, tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The nodes and boxes of ``top``, with each part's root in place of the node that it was grown from."""
    count = len(top) + sum(len(nodes) - 1 for nodes, _ in parts.values())
    all_nodes, all_boxes = np.empty(count, NODE), np.empty((count, *next(iter(parts.values()))[1].shape[1:]))
    all_nodes[: len(top)], start = top, len(top)
    for node in sorted(parts):
        nodes, boxes = parts.pop(node)
        nodes["left"][nodes["left"] > 0] += start - 1
        for whole, part in ((all_nodes, nodes), (all_boxes, boxes)):
            whole[node], whole[start : start + len(part) - 1] = part[0], part[1:]
        start += len(nodes) - 1
    return all_nodes, all_boxes


def _split_range(points: np.ndarray, order: np.ndarray, start: int, stop: int, leaf_size: int) -> np.ndarray:
    nodes = np.empty(2 * (stop - start) // 3 + 1, NODE)  # only the pages that are used are ever touched
    nodes[0] = (start, stop, 0, 0, 0)
    sums = np.empty((2, points.shape[1]))
    return nodes[: _split(points, order, leaf_size, nodes, sums, np.empty(stop - start))]


@kernel
def _split(
    points: np.ndarray, order: np.ndarray, leaf_size: int, nodes: np.ndarray, sums: np.ndarray, keys: np.ndarray
) -> int:
    """Split ``nodes[0]`` until no node is larger than ``leaf_size``, and return how many nodes there are."""
    done, count = 0, 1
    while done < count:
        node = nodes[done]
        done += 1
        rows = order[node.start : node.stop]
        if len(rows) <= leaf_size:
            continue
        column, cut = _widest_column(points, rows, sums)
        for i in range(len(rows)):
            keys[i] = points[rows[i], column]
        if len(rows) > _SMALL_NODE:
            n_left, fewest = _partition(keys, rows, 0, len(rows), cut, False), len(rows) // _MOST_UNEVEN
            if not fewest <= n_left <= len(rows) - fewest:
                n_left = min(max(n_left, fewest), len(rows) - fewest)
                cut = _select(keys, rows, n_left)
        else:
            n_left = (len(rows) + LANES - 1) // LANES // 2 * LANES
            cut = _select(keys, rows, n_left)
        node.left, node.column, node.cut = count, column, cut
        for side in range(2):
            child = nodes[count + side]
            child.start, child.stop = node.start + side * n_left, node.stop if side else node.start + n_left
            child.left, child.column, child.cut = 0, 0, 0
        count += 2
    return count


@inlined
def _widest_column(points: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> tuple[int, float]:
    """The column of greatest variance in an evenly spaced sample of the rows, and its mean."""
    origin, total, squares = points[rows[0]], sums[0], sums[1]
    for column in range(len(origin)):
        total[column] = squares[column] = 0
    sample = range(0, len(rows), max(2, len(rows) // _SAMPLE_ROWS if len(rows) < 4096 else len(rows) // 256))
    for i in sample:
        point = points[rows[i]]
        for column in range(len(origin)):
            offset = point[column] - origin[column]
            total[column] += offset
            squares[column] += offset * offset
    widest, greatest = 0, -1.0
    for column in range(len(origin)):
        variance = squares[column] - total[column] * total[column] / len(sample)
        if variance > greatest:
            widest, greatest = column, variance
    return widest, origin[widest] + total[widest] / len(sample)


@inlined
def _partition(keys: np.ndarray, rows: np.ndarray, start: int, stop: int, pivot: float, or_equal: bool) -> Any:
    """Move the rows whose key is below the pivot to the front of a range, without a branch, and return their end."""
    end = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):
        key, row = keys[i], rows[i]
        keys[i], rows[i] = keys[end], rows[end]
        keys[end], rows[end] = key, row
        end += np.uint64(key <= pivot if or_equal else key < pivot)
    return np.int64(end)


@inlined
def _select(keys: np.ndarray, rows: np.ndarray, n_left: int) -> float:
    """Quickselect: put the ``n_left`` lowest keys first, and return a value between the two sides."""
    start, stop = 0, len(rows)
    while True:
        quarter = (stop - start) // 4
        first, second, third = keys[start + quarter], keys[(start + stop) // 2], keys[stop - 1 - quarter]
        pivot = max(min(first, second), min(max(first, second), third))
        end = _partition(keys, rows, start, stop, pivot, False)
        if end == start:  # the pivot is the lowest key: pass over all its copies
            end = min(n_left, _partition(keys, rows, start, stop, pivot, True))
        if end == n_left:
            return pivot
        start, stop = (end, stop) if end < n_left else (start, end)


@kernel
def _fill_leaves(
    points: np.ndarray, order: np.ndarray, nodes: np.ndarray, sorted_points: np.ndarray, boxes: np.ndarray
) -> None:
    for index in range(len(nodes)):
        if nodes[index].left:
            continue
        low, high = boxes[index, 0], boxes[index, 1]
        for column in range(len(low)):
            low[column], high[column] = np.inf, -np.inf
        for position in range(nodes[index].start, nodes[index].stop):
            source, target = points[order[position]], sorted_points[position]
            for column in range(len(low)):
                value = target[column] = source[column]
                low[column], high[column] = min(low[column], value), max(high[column], value)


@kernel
def _merge_boxes(nodes: np.ndarray, boxes: np.ndarray) -> None:
    for index in range(len(nodes) - 1, -1, -1):
        left = nodes[index].left
        if left:
            for column in range(boxes.shape[2]):
                boxes[index, 0, column] = min(boxes[left, 0, column], boxes[left + 1, 0, column])
                boxes[index, 1, column] = max(boxes[left, 1, column], boxes[left + 1, 1, column])


@kernel
def leaf_starts(nodes: np.ndarray, queries: np.ndarray, starts: np.ndarray) -> None:
    """Where in the tree's order each query would lie. Queries sorted by this make compact groups."""
    for query in range(len(queries)):
        node = nodes[0]
        while node.left:
            node = nodes[node.left + (queries[query, node.column] >= node.cut)]
        starts[query] = node.start
