"""The result of scanning a table or one batch. Printing, JSON, the output file and the report all read this object."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from oddrow.columns.results import RESULT_COLUMNS, Result
from oddrow.detector.explanation import Explanation
from oddrow.detector.fitted import FittedDetector
from oddrow.detector.threshold import Cut
from oddrow.errors import OddrowError
from oddrow.tables.table import Table
from oddrow.text.cards import masked

_EXPLAINED_CELLS = 2**21  # bounds the contributions held at once while reasons are worded


@dataclass(frozen=True, eq=False)
class Scan:
    """A table's scores and flags. Whatever is derived from them is worked out when it is first asked for."""

    detector: FittedDetector
    table: Table
    values: np.ndarray
    scores: np.ndarray
    cut: Cut
    known: np.ndarray | None  # the labels: 1 for an anomaly, 0 for a normal row, -1 for an empty cell
    is_training: bool  # the model was fitted on this table, so it cannot have drifted

    @property
    def n_rows(self) -> int:
        return len(self.scores)

    @cached_property
    def is_anomaly(self) -> np.ndarray:
        return self.scores >= self.cut.threshold

    @property
    def n_flagged(self) -> int:
        return int(np.count_nonzero(self.is_anomaly))

    @cached_property
    def p_values(self) -> np.ndarray:
        return self.detector.calibration.p_value(self.scores)

    def ranked(self, count: int) -> np.ndarray:
        """The rows with the ``count`` highest scores, highest first. Equal scores keep the input's order."""
        count = min(count, self.n_rows)
        if not count:
            return np.empty(0, np.int64)
        lowest = np.partition(self.scores, -count)[-count]
        above = np.flatnonzero(self.scores > lowest)
        rows = np.concatenate([above, np.flatnonzero(self.scores == lowest)[: count - len(above)]])
        return rows[np.argsort(-self.scores[rows], kind="stable")]

    def explain(self, rows: np.ndarray) -> Explanation:
        """Why the given rows score as they do."""
        return Explanation(self.detector, self.values[rows], lambda: self.table.cells(rows).to_dict())

    def drift(self) -> list[str]:
        """One sentence for each column that is far from what it was in training."""
        return [] if self.is_training else self.detector.profile.drift(self.detector.schema, self.values, self.table)

    def added_columns(self) -> pl.DataFrame:
        """The columns that the output adds to the input's. Only flagged rows are explained."""
        flagged = np.flatnonzero(self.is_anomaly)
        top_columns: list[str] = []
        reasons: list[str] = []
        step = max(1, _EXPLAINED_CELLS // self.values.shape[1])
        for start in range(0, len(flagged), step):
            explanation = self.explain(flagged[start : start + step])
            top_columns += explanation.top_columns
            reasons += explanation.reasons
        positions = pl.repeat(None, self.n_rows, dtype=pl.UInt32, eager=True)
        if len(flagged):
            positions = positions.scatter(flagged, np.arange(len(flagged), dtype=np.uint32))
        words = (pl.Series(texts, dtype=pl.String).gather(positions) for texts in (top_columns, reasons))
        columns = self.scores, self.p_values, self.is_anomaly, *words
        return pl.DataFrame(dict(zip(RESULT_COLUMNS, columns, strict=True)))

    def described(self, rows: np.ndarray) -> list[dict[str, Any]]:
        """Each row's number, results, reason records and cells, flagged or not. Card numbers are masked."""
        why, scores = self.explain(rows), self.scores[rows]
        numbers = scores, self.detector.calibration.p_value(scores), self.is_anomaly[rows]
        results = zip(*(column.tolist() for column in numbers), why.top_columns, why.reasons, strict=True)
        return [
            {
                "row": int(self.table.row_numbers[row]) + 1,
                **dict(zip(RESULT_COLUMNS, result, strict=True)),
                "reasons": [record.to_dict() for record in records],
                "cells": {name: _masked(cell) for name, cell in cells.items()},
            }
            for row, result, records, cells in zip(
                rows, results, why.records, self.table.cells(rows).to_dicts(), strict=True
            )
        ]


def as_record(record: Mapping[str, Any]) -> dict[str, Any]:
    if not hasattr(record, "keys"):
        raise OddrowError(f"a record is a dict from column to cell, not a {type(record).__name__}; use scan")
    return dict(record)  # such as a pandas row


def record_result(detector: FittedDetector, record: Mapping[str, Any], values: np.ndarray) -> Result:
    """What a scan adds to one record, given its one row of values."""
    scores = detector.score(values)
    score, p_value = scores.item(), detector.calibration.p_value(scores).item()
    if score < detector.cut.threshold:
        return Result(anomaly_score=score, anomaly_p=p_value, is_anomaly=False, top_column=None, reason=None)
    why = Explanation(detector, values, lambda: {name: [cell] for name, cell in record.items()})
    return Result(
        anomaly_score=score, anomaly_p=p_value, is_anomaly=True, top_column=why.top_columns[0], reason=why.reasons[0]
    )


def _masked(cell: Any) -> Any:
    """A cell as it is, unless its text holds a card number."""
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return cell if (hidden := masked(text)) == text else hidden
