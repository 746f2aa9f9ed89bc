"""Turns a table's values into features that all say the same thing: how far from usual, with 0 for not at all."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.methods.auto.tiles import (
    ABOVE,
    AMOUNT,
    BELOW,
    CENTRE,
    DAY_SECONDS,
    EMPTY,
    FARTHEST,
    HIGH,
    HOUR,
    HOUR_SECONDS,
    LEVEL,
    LOW,
    NUMBER,
    UNIT,
    Spec,
    fill_tiles,
    level_code,
    slot,
    stretched,
)
from oddrow.neighbors.reference import TILE_ROWS
from oddrow.reasons.rows import Usual
from oddrow.runtime.arrays import require_width


@dataclass(frozen=True, eq=False)
class Features:
    """``tiles.py`` describes the specs and the table."""

    TAG = "features/1"

    n_columns: int
    specs: np.ndarray  # (features, fields of Spec), int64
    table: np.ndarray
    linear_up_to: float  # a number's feature is its distance in standard deviations so far, and then a logarithm
    shares: np.ndarray = field(default_factory=lambda: np.zeros(0))  # beside each surprise, its share of the rows

    def __len__(self) -> int:
        return len(self.specs)

    @cached_property
    def listed(self) -> list[Spec]:
        return [Spec(*fields) for fields in self.specs.tolist()]

    def fields(self, which: slice = slice(None)) -> Spec:
        """Several specs as one, whose fields are arrays."""
        return Spec(*self.specs[which].T)

    @property
    def columns(self) -> np.ndarray:
        """The column that each feature describes."""
        return self.specs[:, 1]

    def blocks(self, spec: Spec) -> np.ndarray:
        """A feature's constants, with a row for each of its parent's categories and then one for the rest."""
        return self.table[spec.start :][: spec.block_size * (spec.parent_levels + 1)].reshape(-1, spec.block_size)

    def tiles(self, values: np.ndarray) -> np.ndarray:
        """The features of some rows, with shape (tiles, features, ``TILE_ROWS``). The last row fills the last tile."""
        require_width(values, self.n_columns)
        tiles = np.empty((-(-len(values) // TILE_ROWS), len(self), TILE_ROWS), np.float32)
        fill_tiles(values, self.specs, self.table, self.linear_up_to, np.empty((4 + self.n_columns, TILE_ROWS)), tiles)
        return tiles

    def reference(self, xp: Any, values: Any) -> Any:
        """The same features written plainly in the Array API namespace ``xp``, with shape (rows, features)."""
        table = xp.asarray(self.table)

        def slots(codes: Any, levels: int) -> Any:
            is_known = (codes >= 0) & (codes < levels) & (codes == xp.floor(codes))
            return xp.astype(xp.where(is_known, codes, float(levels)), xp.int64)

        def feature(spec: Spec) -> Any:
            cells = values[:, spec.column]
            if spec.kind == EMPTY:
                return xp.where(xp.isnan(cells), table[spec.start + 1], table[spec.start])
            start = spec.start + slots(values[:, max(spec.parent, 0)], spec.parent_levels) * spec.block_size
            if spec.is_scaled:
                centre, above, below = (xp.take(table, start + at) for at in (CENTRE, ABOVE, BELOW))
                offsets = cells - centre
                if spec.kind == AMOUNT:
                    offsets = xp.log(stretched(xp, cells, xp.take(table, start + UNIT)) / centre)
                scaled = xp.clip(offsets * xp.where(offsets > 0, above, below), -FARTHEST, FARTHEST)
                grown = xp.abs(scaled) / self.linear_up_to + 1
                doublings = xp.floor(xp.log2(grown))
                tamed = xp.sign(scaled) * self.linear_up_to * (doublings + grown / 2**doublings - 1)
                found = xp.where(xp.abs(scaled) <= self.linear_up_to, scaled, tamed)
            else:
                unit, cycle = (HOUR_SECONDS, 24) if spec.kind == HOUR else (DAY_SECONDS, 7)
                codes = cells if spec.kind == LEVEL else xp.floor(cells / unit) % cycle
                found = xp.take(table, start + slots(codes, spec.levels))
            return xp.where(xp.isnan(cells) | xp.isnan(found), 0.0, found)

        return xp.stack([feature(spec) for spec in self.listed], axis=1)

    def cells_at(self, spec: Spec, features: np.ndarray) -> np.ndarray:
        """The cells that give these values of a ``NUMBER`` feature without a parent."""
        centre, above, below = self.blocks(spec)[0, :LOW]
        doublings, rest = np.divmod(np.abs(features) / self.linear_up_to, 1)
        scaled = np.sign(features) * self.linear_up_to * (2**doublings * (1 + rest) - 1)
        with np.errstate(over="ignore"):
            return centre + scaled / np.where(features > 0, above or np.inf, below or np.inf)

    @cached_property
    def scaled_by_column(self) -> dict[int, list[int]]:
        """The features that hold each column's usual ranges. One that depends on a category comes last."""
        found: dict[int, list[int]] = {}
        for feature in sorted(range(len(self)), key=lambda one: self.listed[one].parent):
            if (spec := self.listed[feature]).is_scaled:
                found.setdefault(spec.column, []).append(feature)
        return found

    def usual_range(self, spec: Spec, values: np.ndarray, row: int) -> Usual:
        """Where a number mostly lies in rows like this one, and its parent if that is particular to their category."""
        if (usual := self._usual_ranges.get(key := (spec.start, self._block(spec, values, row)))) is None:
            own, overall = self.blocks(spec)[[key[1], -1]].tolist()
            usual = self._usual_ranges[key] = Usual(own[LOW], own[HIGH], spec.parent if own != overall else None)
        return usual

    @cached_property
    def _usual_ranges(self) -> dict[tuple[int, int], Usual]:
        """Those found so far, since many rows share each."""
        return {}

    def share(self, spec: Spec, values: np.ndarray, row: int) -> float | None:
        """Of the rows in this one's parent category, or of all, the share with its level. Format 1 did not keep it."""
        if not len(self.shares):
            return None
        cell = values.item(row, spec.column)
        level = cell != cell if spec.kind == EMPTY else slot.py_func(level_code.py_func(spec.kind, cell), spec.levels)
        return self.shares.item(spec.start + self._block(spec, values, row) * spec.block_size + level)

    def check(self) -> None:
        """Raise unless the kernel can follow every spec without checking bounds."""
        if not (
            (self.specs.dtype, self.specs.shape[1:]) == (np.int64, (len(Spec._fields),))
            and (self.table.dtype, self.table.ndim) == (np.float64, 1)
            and self.shares.shape in ((0,), self.table.shape)
            and self.specs.flags.c_contiguous
            and np.isfinite(self.table).all()
            and 0 < self.linear_up_to < FARTHEST
            and len(self) > 0
            and all(map(self._is_safe, self.listed))
        ):
            raise OddrowError("the default method's features are malformed")

    def _is_safe(self, spec: Spec) -> bool:
        return (
            NUMBER <= spec.kind <= AMOUNT
            and 0 <= spec.column < self.n_columns
            and -1 <= spec.parent < self.n_columns
            and min(spec.levels, spec.parent_levels, spec.start) >= 0
            and spec.start + spec.block_size * (spec.parent_levels + 1) <= len(self.table)
        )

    @staticmethod
    def _block(spec: Spec, values: np.ndarray, row: int) -> int:
        return slot.py_func(values.item(row, spec.parent), spec.parent_levels) if spec.parent >= 0 else 0
