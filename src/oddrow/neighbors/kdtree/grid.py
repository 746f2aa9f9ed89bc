"""Points rounded to a 16-bit grid, on which squared distances are exact integers and eight times quicker to compute.

Points outside a ball around the bulk of the data are first pulled onto its surface, which never lengthens a distance.
Rounding then moves a point by at most half of ``slack`` steps. So a grid distance less ``slack`` is always a lower
bound on the true one, and for two points inside the ball, the grid distance plus ``slack`` is an upper bound.

A grid row has an even number of int16, and is read as int32 pairs.
"""

import math
from typing import NamedTuple

import numpy as np

from oddrow.neighbors.distances import EUCLIDEAN, pair_sum
from oddrow.neighbors.kdtree.tree import Tree
from oddrow.runtime.arrays import map_blocks
from oddrow.runtime.jit import kernel
from oddrow.runtime.threads import run_chunks

RADIUS_STEPS = 15_000  # twice a coordinate fits in int16, and any squared distance in int32
PADDING_ROWS = 8  # kernels read whole batches of rows, past the last
_SAMPLE_ROWS = 64
_ROOM_FOR_NEW_ROWS = 1.1


class Grid(NamedTuple):
    center: np.ndarray
    steps_per_unit: float
    slack: float
    inside_norm: int  # points with a smaller squared norm were not pulled in
    pairs: np.ndarray  # (points, pairs)
    norms: np.ndarray  # squared
    boxes: np.ndarray  # (nodes, 2, pairs)


def build_grid(tree: Tree) -> Grid:
    n_points, n_columns = tree.points.shape
    sample = tree.points[:: -(-n_points // _SAMPLE_ROWS)]
    center = np.sort(sample, axis=0)[len(sample) // 2]
    bulk = math.sqrt(np.sort(np.square(sample - center).sum(axis=1))[len(sample) * 9 // 10])
    farthest = max(map_blocks(lambda points: _farthest(points, center), tree.points))
    # In many columns the grid has precision to spare, and a point outside the ball costs more.
    radius = min(_ROOM_FOR_NEW_ROWS * farthest, bulk * min(2 * n_columns, 48)) or 1.0
    slack = math.sqrt(n_columns) + 0.01
    cells = np.zeros((n_points + PADDING_ROWS, n_columns + n_columns % 2), np.int16)
    boxes = np.empty((len(tree.nodes), 2, cells.shape[1]), np.int16)
    norms = np.zeros(len(cells), np.int32)
    inside_norm = int(max(0, RADIUS_STEPS - slack) ** 2)
    grid = Grid(center, RADIUS_STEPS / radius, slack, inside_norm, cells.view(np.int32), norms, boxes.view(np.int32))

    def round_chunk(start: int, stop: int) -> None:
        round_points(grid, tree.points[start:stop], cells[start:stop], norms[start:stop])

    run_chunks(round_chunk, n_points, item_ns=5 + n_columns)
    _fill_boxes(tree.nodes, cells, boxes, boxes.reshape(-1, cells.shape[1]))
    return grid


@kernel
def _farthest(points: np.ndarray, center: np.ndarray) -> float:
    squared = 0.0
    for row in range(len(points)):
        squared = max(squared, pair_sum(EUCLIDEAN, points[row], center))
    return math.sqrt(squared)


@kernel
def round_points(grid: Grid, points: np.ndarray, cells: np.ndarray, norms: np.ndarray) -> None:
    center = grid.center
    for row in range(len(points)):
        point, rounded = points[row], cells[row]
        factor = min(grid.steps_per_unit, RADIUS_STEPS / math.sqrt(pair_sum(EUCLIDEAN, point, center)))
        for column in range(len(point)):
            rounded[column] = np.int32(np.rint((point[column] - center[column]) * factor))
        norm = np.int32(0)
        for cell in rounded:
            norm = np.int32(norm + cell * cell)
        norms[row] = norm


@kernel
def _fill_boxes(nodes: np.ndarray, cells: np.ndarray, boxes: np.ndarray, corners: np.ndarray) -> None:
    for index in range(len(nodes) - 1, -1, -1):
        node, low, high = nodes[index], boxes[index, 0], boxes[index, 1]
        for column in range(len(low)):
            low[column], high[column] = RADIUS_STEPS + 1, -RADIUS_STEPS - 1
        # An inner node's box is that of its children's four corners.
        members = corners[2 * node.left : 2 * node.left + 4] if node.left else cells[node.start : node.stop]
        for position in range(len(members)):
            member = members[position]
            for column in range(len(low)):
                low[column], high[column] = min(low[column], member[column]), max(high[column], member[column])
