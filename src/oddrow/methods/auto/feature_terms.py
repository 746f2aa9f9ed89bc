"""Components whose terms are features, and the reason that each kind of feature gives."""

import abc
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from oddrow.methods.auto.component import Block, Component, are_vectors
from oddrow.methods.auto.features import DATE, EMPTY, HOUR, LEVEL, NUMBER, WEEKDAY, Features, Spec
from oddrow.neighbors.reference import TILE_ROWS
from oddrow.reasons.record import Reason
from oddrow.reasons.rows import Rows
from oddrow.tables.cells.times import weekday

_ODD_ALONE = 1.6  # a smaller feature is ordinary by itself: 1.6 standard deviations, or one row in five
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureComponent(Component):
    """Its measure is a sum over the first features, of which even a typical row has some."""

    usual_parts: np.ndarray  # each of those features' part of ``centre``

    @abc.abstractmethod
    def parts(self, block: Block) -> np.ndarray:
        """The measure split among the features, with one row for each lane of the tiles."""

    def terms(self, block: Block) -> np.ndarray:
        return self.parts(block)[: len(block.values)] - self.usual_parts

    def columns(self, features: Features) -> np.ndarray:
        return features.columns[: len(self.usual_parts)]

    def reason(self, rows: Rows, block: Block, row: int, term: int) -> Reason:
        spec, size = block.features.listed[term], abs(block.tiles.item(row // TILE_ROWS, term, row % TILE_ROWS))
        if size < _ODD_ALONE or _is_in_usual_range(rows, block.features, row, spec):
            return rows.in_combination(row, spec.column)
        return feature_reason(rows, block.features, row, spec)

    def calibrated(self, measured: np.ndarray, typical: Block) -> Self:
        scaled, parts = super().calibrated(measured, typical), self.parts(typical).sum(axis=0, dtype=np.float64)
        return replace(scaled, usual_parts=parts * (scaled.centre / max(parts.sum(), 1e-9)))

    def fits(self, features: Features) -> bool:
        return self.usual_parts.size <= len(features) and are_vectors(
            self.usual_parts.size, np.float64, self.usual_parts
        )


def feature_reason(rows: Rows, features: Features, row: int, spec: Spec) -> Reason:
    """What a feature that is far from 0 says of its cell."""
    index, value = spec.column, rows.values.item(row, spec.column)
    if rows.is_history(index):
        return rows.history(row, index)
    role = rows.layout.schema.columns[index].role
    if spec.kind in (NUMBER, DATE, LEVEL) and role == "boolean" and value not in (0, 1):
        return rows.rarity(row, index)
    if spec.kind in (NUMBER, DATE):
        return rows.out_of_range(row, index, features.usual_range(index, rows.values, row))
    if spec.kind == EMPTY:
        return rows.emptiness(row, index)
    cells = (rows.cell(row, index),)
    if spec.kind == HOUR:
        return Reason("hour", cells)
    if spec.kind == WEEKDAY:
        return Reason("weekday", cells, facts={"weekday": _WEEKDAYS[int(weekday(value))]})
    if spec.parent >= 0:
        return Reason("rare_pair", cells, (rows.cell(row, spec.parent),))
    return rows.rarity(row, index) if role == "category" else Reason("rare_pair", cells)


def _is_in_usual_range(rows: Rows, features: Features, row: int, spec: Spec) -> bool:
    """A skewed column's number can be far from the median and still within the range that its reason would quote."""
    if spec.kind != NUMBER or rows.is_history(spec.column):
        return False
    usual = features.usual_range(spec.column, rows.values, row)
    return usual.low <= rows.values.item(row, spec.column) <= usual.high
