"""How far rows lie from a small, fixed sample of reference rows, at a constant cost a row.

The references are dealt into groups. A row's distance is the mean, over the groups, of its Manhattan distance to the
group's nearest member: much like a mean distance to its nearest few, but it needs only minima, which stay in registers.
The closest group is left out, so a row gains nothing from being a reference itself.

Rows arrive in *tiles*, a float32 array of shape (tiles, features, ``TILE_ROWS``), and each takes one vector lane. Only
a run of the features is measured. They go through a linear map, whose result is counted in steps so fine that the
references' bounding box is at most 65,535 steps across, all sides added up. Inside the box, distances are then exact in
16-bit lanes. A row outside it is moved to its surface, which takes the same amount off its distance to every reference.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.runtime import vector as v
from oddrow.runtime.arrays import read_only
from oddrow.runtime.jit import inlined, kernel

TILE_ROWS = 32

_PAIRS = TILE_ROWS // 2
_AT_ONCE = 4  # references measured in one pass over a tile
_MOST_STEPS = 2**16 - 1


@dataclass(frozen=True, eq=False)
class References:
    """A row of features ``f`` lies at ``f * weights - (f @ onto.T) @ back - corner``, in steps."""

    TAG = "references/1"

    weights: np.ndarray  # (features,)
    onto: np.ndarray  # (axes, features)
    back: np.ndarray  # (axes, features)
    corner: np.ndarray  # (features,)
    points: np.ndarray  # (groups, members, features), uint16
    step: float
    first: int = 0  # the feature that the run starts with

    @property
    def n_features(self) -> int:
        return len(self.weights)

    def distances(self, tiles: np.ndarray) -> np.ndarray:
        """The distance of each row, with shape (tiles, ``TILE_ROWS``)."""
        return self._measure(tiles)[0] * self.step

    def plain_distances(self, xp: Any, features: Any) -> Any:
        """The same written plainly in the Array API namespace ``xp``, from a matrix of (rows, features)."""
        arrays = self.weights, self.onto.T, self.back, self.corner, self.points.max(axis=(0, 1))
        weights, onto, back, corner, sides = (xp.asarray(array.astype(np.float64)) for array in arrays)
        measured = features[:, self.first : self.first + self.n_features]
        places = measured * weights - measured @ onto @ back - corner
        clipped = xp.minimum(xp.maximum(places, 0.0), sides)
        inside = xp.expand_dims(xp.floor(clipped + 0.5), axis=1)
        groups = (xp.asarray(group.astype(np.float64)) for group in self.points)
        nearest = xp.stack([xp.min(xp.sum(xp.abs(inside - group), axis=2), axis=1) for group in groups])
        total = xp.sum(nearest, axis=0)
        if len(self.points) > 1:
            total = (total - xp.min(nearest, axis=0)) / (len(self.points) - 1)
        return (total + xp.sum(xp.abs(places - clipped), axis=1)) * self.step

    def gaps(self, tiles: np.ndarray) -> np.ndarray:
        """Each distance split among the features, with shape (rows, features)."""
        _, places, nearest = self._measure(tiles)
        gaps = np.zeros((len(tiles) * TILE_ROWS, self.n_features), np.float32)
        places, nearest = (np.array(by_row(array), order="C") for array in (places, nearest))
        _add_gaps(read_only(self.points), places, nearest, gaps)
        return gaps * (self.step / max(1, len(self.points) - 1))

    def rows(self) -> np.ndarray:
        """The references' features, to within a step. Only a map without axes can be undone so simply."""
        steps = self.points.reshape(self.points.shape[0] * self.points.shape[1], -1) + self.corner.astype(np.float64)
        return np.divide(steps, self.weights, out=np.zeros_like(steps), where=np.abs(steps) > 0.5)

    def _measure(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distances, the rows' places, and each group's nearest member followed by the closest group."""
        distances = np.empty((len(tiles), TILE_ROWS))
        places = np.empty((len(tiles), self.n_features, TILE_ROWS), np.float32)
        nearest = np.empty((len(tiles), len(self.points) + 1, TILE_ROWS), np.uint16)
        inside = v.aligned_empty(self.n_features * TILE_ROWS, np.uint16)
        _measure_tiles(tiles, self.first, *self._kernel_arrays, inside, places, nearest, distances)
        return distances, places, nearest

    @cached_property
    def _kernel_arrays(self) -> tuple[np.ndarray, ...]:
        # Each value twice in 32 bits, because repeating those across a register takes only a load.
        doubled = self.points.astype(np.uint32) * np.uint32(0x10001)
        sides = self.points.max(axis=(0, 1)).astype(np.float32)
        linear_map = (np.array(part, order="C") for part in (self.weights, self.onto, self.back, self.corner))
        return *linear_map, sides, doubled, self.points.sum(axis=2, dtype=np.uint16)

    def check(self) -> None:
        """Raise unless the kernel can use the arrays without checking bounds."""
        floats = (self.weights, self.corner, self.onto, self.back)
        if not (
            all(array.dtype == np.float32 and np.isfinite(array).all() for array in floats)
            and (self.weights.ndim, self.onto.ndim, self.points.ndim) == (1, 2, 3)
            and self.weights.shape == self.corner.shape == self.onto.shape[1:] == self.points.shape[2:]
            and self.onto.shape == self.back.shape
            and len(self.onto) <= self.n_features
            and self.points.dtype == np.uint16
            and 0 < self.points.shape[0] * self.points.shape[1] <= _MOST_STEPS
            and self.points.shape[1] % _AT_ONCE == 0
            and self.first >= 0
            and 0 < self.step < np.inf
        ):
            raise OddrowError("the reference rows are malformed")


def build_references(
    rows: np.ndarray,
    n_groups: int,
    weights: np.ndarray,
    axes: np.ndarray | None = None,
    shrink: Any = 0.0,
    *,
    stress: Any = 1.0,
    first: int = 0,
) -> References:
    """Deal ``rows`` into groups, to be compared after their features are multiplied by ``weights``.

    The weighted rows then lose the share ``shrink`` of their extent along each of the orthonormal ``axes``. Last,
    each feature is multiplied by its ``stress``, which the shrinking would have undone.
    """
    axes = np.empty((0, len(weights))) if axes is None else axes
    onto, back, weights = axes * weights, (axes.T * shrink).T * stress, weights * stress
    places = rows * weights - rows @ onto.T @ back
    corner = places.min(axis=0)
    # Rounding may add half a step to each side of the box.
    step = float(np.ptp(places, axis=0).sum() / (_MOST_STEPS - len(weights))) or 1.0
    groups = [np.arange(first, len(rows), n_groups) for first in range(min(n_groups, len(rows)))]
    size = -(-len(groups[0]) // _AT_ONCE) * _AT_ONCE
    points = np.rint((places - corner) / step).astype(np.uint16)[np.array([np.resize(group, size) for group in groups])]
    weights, onto, back, corner = (
        part.astype(np.float32) for part in (weights / step, onto, back / step, corner / step)
    )
    return References(weights, onto, back, corner, points, step, first)


def by_row(tiles: np.ndarray) -> np.ndarray:
    """Tiles as a matrix with one row for each lane."""
    return tiles.transpose(0, 2, 1).reshape(len(tiles) * TILE_ROWS, tiles.shape[1])


@kernel
def _add_gaps(points: np.ndarray, places: np.ndarray, nearest: np.ndarray, gaps: np.ndarray) -> None:
    n_groups = len(points)
    for row in range(len(places)):
        place, gap = places[row], gaps[row]
        for group in range(n_groups):
            if group != nearest[row, n_groups] or n_groups == 1:
                point = points[group, nearest[row, group]]
                for feature in range(len(gap)):
                    gap[feature] += abs(np.float32(point[feature]) - place[feature])


@kernel
def _measure_tiles(
    tiles: np.ndarray,
    first: int,
    weights: np.ndarray,
    onto: np.ndarray,
    back: np.ndarray,
    corner: np.ndarray,
    sides: np.ndarray,
    doubled: np.ndarray,
    point_sums: np.ndarray,
    inside: np.ndarray,
    places: np.ndarray,
    nearest: np.ndarray,
    distances: np.ndarray,
) -> None:
    n_groups = len(doubled)
    for tile in range(len(tiles)):
        _place(tiles[tile, first:], weights, onto, back, corner, places[tile])
        row_sums, outside = _move_inside(places[tile], sides, inside)
        total, closest = v.splat(np.float32(0), TILE_ROWS), v.splat(np.uint16(_MOST_STEPS), TILE_ROWS)
        closest_group = v.splat(np.uint16(0), TILE_ROWS)
        for group in range(n_groups):
            distance, member = _nearest_member(inside, row_sums, doubled[group], point_sums[group])
            v.store(nearest[tile], group * TILE_ROWS, member)
            total += v.convert(distance, np.float32)
            closest, closest_group = v.minimum(closest, distance), v.select(distance < closest, group, closest_group)
        v.store(nearest[tile], n_groups * TILE_ROWS, closest_group)
        if n_groups > 1:
            total = (total - v.convert(closest, np.float32)) / (n_groups - 1)
        v.store(distances, tile * TILE_ROWS, v.convert(total + outside, np.float64))


@inlined
def _place(
    tile: np.ndarray, weights: np.ndarray, onto: np.ndarray, back: np.ndarray, corner: np.ndarray, places: np.ndarray
) -> None:
    for feature in range(len(weights)):
        at = feature * TILE_ROWS
        v.store(places, at, v.load(tile, at, TILE_ROWS) * weights[feature] - corner[feature])
    for axis in range(len(onto)):
        along = v.splat(np.float32(0), TILE_ROWS)
        for feature in range(len(weights)):
            along += v.load(tile, feature * TILE_ROWS, TILE_ROWS) * onto[axis, feature]
        for feature in range(len(weights)):
            at = feature * TILE_ROWS
            v.store(places, at, v.load(places, at, TILE_ROWS) - along * back[axis, feature])


@inlined
def _move_inside(places: np.ndarray, sides: np.ndarray, inside: np.ndarray) -> Any:
    """Round the rows to whole steps inside the box. Returns the sum of each row's steps, and how far it was moved."""
    sums, moved = v.splat(np.uint16(0), TILE_ROWS), v.splat(np.float32(0), TILE_ROWS)
    for feature in range(len(sides)):
        place = v.load(places, feature * TILE_ROWS, TILE_ROWS)
        clipped = v.minimum(v.maximum(place, 0), sides[feature])
        steps = v.convert(v.convert(clipped + 0.5, np.int32), np.uint16)
        v.store(inside, feature * TILE_ROWS, steps)
        sums += steps
        moved += abs(place - clipped)
    return sums, moved


@inlined
def _nearest_member(inside: np.ndarray, row_sums: Any, doubled: np.ndarray, point_sums: np.ndarray) -> Any:
    """The distance to a group's nearest member, and its number.

    As |a - b| = 2 max(a, b) - a - b, a feature costs a maximum and an addition. The sums may wrap around: the distance
    itself fits in 16 bits, so it comes out right.
    """
    zero = v.splat(np.uint16(0), TILE_ROWS)
    best, nearest = zero + _MOST_STEPS, zero
    for member in range(0, len(doubled), _AT_ONCE):
        first = second = third = fourth = zero
        for feature in range(doubled.shape[1]):
            rows = v.load(inside, feature * TILE_ROWS, TILE_ROWS)
            first += v.maximum(rows, _repeated(doubled, member, feature))
            second += v.maximum(rows, _repeated(doubled, member + 1, feature))
            third += v.maximum(rows, _repeated(doubled, member + 2, feature))
            fourth += v.maximum(rows, _repeated(doubled, member + 3, feature))
        best, nearest = _keep_nearer(best, nearest, first + first - row_sums, point_sums, member)
        best, nearest = _keep_nearer(best, nearest, second + second - row_sums, point_sums, member + 1)
        best, nearest = _keep_nearer(best, nearest, third + third - row_sums, point_sums, member + 2)
        best, nearest = _keep_nearer(best, nearest, fourth + fourth - row_sums, point_sums, member + 3)
    return best, nearest


@inlined
def _repeated(doubled: np.ndarray, member: int, feature: int) -> Any:
    return v.reinterpret(v.splat(doubled[np.uintp(member), np.uintp(feature)], _PAIRS), np.uint16)


@inlined
def _keep_nearer(best: Any, nearest: Any, partial: Any, point_sums: np.ndarray, member: int) -> Any:
    lower = v.minimum(best, partial - point_sums[np.uintp(member)])
    return lower, v.select(lower == best, nearest, member)
