"""One sentence for a row, about the columns that a forest, LOF or DBSCAN blames most."""

import math

import numpy as np

from oddrow.detector.explanation import Explanation
from oddrow.methods.classic.encoder import Encoder
from oddrow.reasons import wording

_RARE = 0.05  # of the rows
_TIME_PARTS = {"value": "date", "hour": "hour", "weekday": "weekday"}


def textbook_reasons(
    rows: Explanation, encoder: Encoder, by_feature: np.ndarray, by_column: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """For each row, the column most to blame and a sentence."""
    leading = np.argsort(-by_column, axis=1, kind="stable")[:, : wording.MOST_CLAUSES]
    amounts = np.take_along_axis(by_column, leading, axis=1)
    counts = 1 + np.count_nonzero(amounts[:, 1:] > wording.LEAST_SHARE * amounts[:, :1].clip(0), axis=1)
    writer = _Writer(rows, encoder, by_feature)
    chosen = zip(leading.tolist(), (counts * (amounts[:, 0] > 0)).tolist(), strict=True)
    return leading[:, 0], [writer.sentence(row, columns[:count]) for row, (columns, count) in enumerate(chosen)]


class _Writer:
    def __init__(self, rows: Explanation, encoder: Encoder, by_feature: np.ndarray) -> None:
        self.rows, self.encoder, self.by_feature = rows, encoder, by_feature
        self.layout, self.profile = rows.detector.layout, rows.detector.profile
        self.columns = self.layout.schema.columns

    def sentence(self, row: int, indexes: list[int]) -> str:
        if not indexes:
            return wording.sentence([])
        alone = {index: self._clause(row, index) for index in self._distinct(row, indexes)}
        clauses = [clause for clause in alone.values() if clause]
        if not alone[indexes[0]]:
            ordinary = [self._cell(row, index) for index in alone if not alone[index]]
            clauses.insert(0, wording.in_combination(ordinary, len(self.profile.empty)))
        return wording.sentence(clauses)

    def _distinct(self, row: int, indexes: list[int]) -> list[int]:
        """Leaves out a number that repeats an earlier one: gross and net amounts, or a column and its history."""
        firsts: dict[object, int] = {}
        for index in indexes:
            source = self.layout.sources.item(index)
            is_number = self.columns[source].role == "number"
            firsts.setdefault(self.rows.values.item(row, source) if is_number else ("column", index), index)
        return list(firsts.values())

    def _clause(self, row: int, index: int) -> str | None:
        """What is odd about a cell by itself, if anything is."""
        value, empty = self.rows.values.item(row, index), self.profile.empty.item(index)
        low, high = self.profile.usual(index)
        if index >= len(self.columns):
            return None if low <= value <= high else self._cell(row, index)
        column = self.columns[index]
        if (empty if math.isnan(value) else 1 - empty) < _RARE:
            return wording.emptiness(column, value, self._cell(row, index))
        if math.isnan(value):
            return None
        if column.role == "category" or (column.is_worded and value < 0):
            is_rare = value < 0 or column.counts[int(value)] < _RARE * column.counts.sum()
            return self.rows.rarity(row, index) if is_rare else None
        if column.role != "time":
            return None if low <= value <= high else self.rows.out_of_range(row, index)
        features = np.flatnonzero(self.encoder.sources == index)
        if not len(features):
            return None
        part = self.encoder.parts[features[self.by_feature[row, features].argmax()]]
        return f"{self._cell(row, index)} stands out by its {_TIME_PARTS[part]}"

    def _cell(self, row: int, index: int) -> str:
        """A cell's column and value, or what a history feature found."""
        cell = self.rows.cell(row, self.layout.sources[index])
        if self.layout.history and index >= len(self.columns):
            return self.layout.history.plan.phrase(index - len(self.columns), self.rows.values.item(row, index), cell)
        return cell
