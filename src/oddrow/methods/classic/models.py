"""The published algorithms as detector models: the plain encoder in front of a forest, LOF or DBSCAN."""

import abc
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddrow.density.lof import LofModel, lof_scores
from oddrow.density.noise import DbscanModel, dbscan_scores
from oddrow.errors import OddrowError
from oddrow.forest.model import Forest
from oddrow.forest.score import anomaly_score
from oddrow.methods.classic.encoder import Encoder
from oddrow.methods.classic.scales import ColumnScales
from oddrow.methods.model import Model
from oddrow.reasons.record import Reason
from oddrow.reasons.rows import Rows
from oddrow.reasons.selection import select_reasons
from oddrow.runtime.arrays import map_blocks


@dataclass(frozen=True, eq=False)
class ClassicModel(Model):
    """What the forests, LOF and DBSCAN share.

    None of them can tell that a cell is of a kind that training never had: it is filled in, its column was left out
    as constant, or it lies far beyond every split. A row with such a cell scores at least ``novelty_score``, which is
    flagged by default.
    """

    encoder: Encoder
    open_ended: np.ndarray  # per column: training had one-off categories, so a new one is rare but no surprise
    novelty_score: float

    @property
    def n_columns(self) -> int:
        return len(self.open_ended)

    def features(self, values: np.ndarray) -> np.ndarray:
        """The finite matrix that the algorithm sees."""
        return self.encoder.features(values)

    def novelties(self, values: np.ndarray) -> np.ndarray:
        novel = self.encoder.novelties(values)
        return novel & (~self.open_ended | np.isnan(values)) if self.open_ended.any() else novel

    def score(self, values: np.ndarray) -> np.ndarray:
        return self.with_novelties(self._score(self.features(values)), values)

    def with_novelties(self, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The algorithm's ``scores``, raised in place where a row has a novel cell."""

        def raise_block(rows: np.ndarray, own: np.ndarray) -> None:
            if (novel := self.novelties(rows)).any():
                np.maximum(own, self.novelty_score, out=own, where=novel.any(axis=1))

        map_blocks(raise_block, values, scores)
        return scores

    def contributions(self, values: np.ndarray) -> np.ndarray:
        return self._by_column(values, self._blame(self.features(values)))

    def reasons(self, rows: Rows) -> tuple[np.ndarray, list[tuple[Reason, ...]]]:
        by_feature = self._blame(self.features(rows.values))

        def reason(row: int, index: int) -> Reason:
            plain = rows.against_profile(row, index)
            if not self.encoder.is_time[index] or plain.kind in ("empty", "filled") or plain.cells[0].value is None:
                return plain
            if not len(features := np.flatnonzero(self.encoder.sources == index)):
                return plain
            part = self.encoder.parts[features[by_feature[row, features].argmax()]]
            return Reason("time", plain.cells, facts={"part": "date" if part == "value" else part})

        return select_reasons(self._by_column(rows.values, by_feature), np.arange(self.n_columns), reason)

    def check(self) -> None:
        if self.open_ended.ndim != 1 or self.open_ended.dtype != bool or not np.isfinite(self.novelty_score):
            raise OddrowError("the rule for new kinds of cell is malformed")
        self.encoder.check(self.n_columns)
        if self._widths() != {len(self.encoder.sources)}:
            raise OddrowError("the encoder and the model differ in their number of features")

    def _by_column(self, values: np.ndarray, by_feature: np.ndarray) -> np.ndarray:
        varied = (self.encoder.lows < self.encoder.highs) | self.encoder.was_empty
        blame = self.encoder.to_columns(by_feature) * varied
        if (novel := self.novelties(values)).any():  # enough alone to flag a row, so it outweighs the rest together
            blame += novel * (1 + 2 * np.abs(blame).sum(axis=1, keepdims=True))
        return blame

    @abc.abstractmethod
    def _score(self, features: np.ndarray) -> np.ndarray: ...

    @abc.abstractmethod
    def _blame(self, features: np.ndarray) -> np.ndarray: ...

    @abc.abstractmethod
    def _widths(self) -> set[int]: ...


@dataclass(frozen=True, eq=False)
class ForestModel(ClassicModel):
    TAG = "forest-method/1"

    forest: Forest

    def _score(self, features: np.ndarray) -> np.ndarray:
        return anomaly_score(self.forest, features)

    def _blame(self, features: np.ndarray) -> np.ndarray:
        from oddrow.forest.explain import explain

        return explain(self.forest, features)

    def _widths(self) -> set[int]:
        return {self.forest.n_columns}


@dataclass(frozen=True, eq=False)
class DistanceModel(ClassicModel):
    TAG = "distance-method/1"

    scales: ColumnScales
    density: LofModel | DbscanModel

    def features(self, values: np.ndarray) -> np.ndarray:
        return self.scales.apply(super().features(values))

    def _score(self, features: np.ndarray) -> np.ndarray:
        scores: Any = lof_scores if isinstance(self.density, LofModel) else dbscan_scores
        return scores(self.density, features)

    def _blame(self, features: np.ndarray) -> np.ndarray:
        from oddrow.density.explain import distance_shares

        return distance_shares(self.density, features)

    def _widths(self) -> set[int]:
        return {len(self.scales.units), self.density.n_columns}
