"""Components whose terms are features, and the reason that each kind of feature gives."""

import abc
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from oddrow.methods.auto.component import Block, Component, are_vectors
from oddrow.methods.auto.features import Features
from oddrow.methods.auto.tiles import EMPTY, HOUR, WEEKDAY, Spec
from oddrow.neighbors.reference import TILE_ROWS
from oddrow.reasons.record import Reason
from oddrow.reasons.rows import Rows
from oddrow.tables.cells.times import weekday

_ODD_ALONE = 1.6  # a smaller feature is ordinary by itself: 1.6 standard deviations, or one row in five
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureComponent(Component):
    """Its measure is a sum over a run of features, of which even a typical row has some."""

    usual_parts: np.ndarray  # each of those features' part of ``centre``

    @property
    def first(self) -> int:
        """The feature that the run starts with."""
        return 0

    @abc.abstractmethod
    def parts(self, block: Block) -> np.ndarray:
        """The measure split among the features, with one row for each lane of the tiles."""

    def terms(self, block: Block) -> np.ndarray:
        return self.parts(block)[: len(block.values)] - self.usual_parts

    def columns(self, features: Features) -> np.ndarray:
        return features.columns[self.first :][: len(self.usual_parts)]

    def reason(self, rows: Rows, block: Block, row: int, term: int) -> Reason:
        features, feature = block.features, self.first + term
        index = features.listed[feature].column
        # A number that is odd among its peers is held against them, whichever of its features took the blame.
        for one in features.scaled_by_column[index][::-1] if features.listed[feature].is_scaled else [feature]:
            spec, size = features.listed[one], abs(block.tiles.item(row // TILE_ROWS, one, row % TILE_ROWS))
            if size >= _ODD_ALONE and not _is_in_usual_range(rows, features, row, spec):
                return feature_reason(rows, features, row, spec)
        return rows.in_combination(row, index)

    def calibrated(self, measured: np.ndarray, typical: Block) -> Self:
        scaled, parts = super().calibrated(measured, typical), self.parts(typical).sum(axis=0, dtype=np.float64)
        return replace(scaled, usual_parts=parts * (scaled.centre / max(parts.sum(), 1e-9)))

    def fits(self, features: Features) -> bool:
        size = self.usual_parts.size
        return self.first + size <= len(features) and are_vectors(size, np.float64, self.usual_parts)


def feature_reason(rows: Rows, features: Features, row: int, spec: Spec) -> Reason:
    """What a feature that is far from 0 says of its cell."""
    index, value = spec.column, rows.values.item(row, spec.column)
    if rows.is_history(index):
        return rows.history(row, index)
    role = rows.layout.schema.columns[index].role
    if spec.kind != EMPTY and role == "boolean" and value not in (0, 1):
        return rows.rarity(row, index)
    if spec.is_scaled:
        return rows.out_of_range(row, index, features.usual_range(spec, rows.values, row))
    cells, facts = (rows.cell(row, index),), {"share": features.share(spec, rows.values, row)}
    if spec.kind == EMPTY:
        return rows.emptiness(row, index, facts["share"])
    if spec.kind == HOUR:
        return Reason("hour", cells, facts=facts)
    if spec.kind == WEEKDAY:
        return Reason("weekday", cells, facts={"weekday": _WEEKDAYS[int(weekday(value))], **facts})
    if spec.parent >= 0:
        return Reason("rare_pair", cells, (rows.cell(row, spec.parent),), facts=facts)
    return rows.rarity(row, index) if role == "category" else Reason("rare_pair", cells, facts=facts)


def _is_in_usual_range(rows: Rows, features: Features, row: int, spec: Spec) -> bool:
    """A skewed column's number can be far from the median and still within the range that its reason would quote."""
    if not spec.is_scaled or rows.is_history(spec.column):
        return False
    usual = features.usual_range(spec, rows.values, row)
    return usual.low <= rows.values.item(row, spec.column) <= usual.high
