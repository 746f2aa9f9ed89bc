"""One row of a scan in depth: as text, as JSON and as pictures."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from oddrow.cli.terminal import print_table, say
from oddrow.columns.profile import usual_range
from oddrow.detector.explanation import Explanation
from oddrow.detector.fitted import FittedDetector
from oddrow.detector.result import Scan
from oddrow.evaluation.wording import percent, score_text, typable
from oddrow.forest.explain import blame_shares, explain
from oddrow.forest.text import ForestText, RowPath
from oddrow.methods.classic.models import ForestModel
from oddrow.methods.registry import METHODS
from oddrow.text.escaping import printable

_WIDEST_CELL = 32
_PART_NAMES = {"value": "{}", "rarity": "rarity({})", "hour": "hour({})", "weekday": "weekday({})"}


def by_input_column(detector: FittedDetector, per_feature: np.ndarray) -> np.ndarray:
    """A forest's credits, along the last axis, added up for each input column."""
    assert isinstance(detector.model, ForestModel)
    encoder, rows = detector.model.encoder, per_feature.reshape(-1, per_feature.shape[-1])
    folded = detector.layout.to_input_columns(encoder.to_columns(rows[:, : len(encoder.sources)]))
    return folded.reshape(*per_feature.shape[:-1], -1)


@dataclass(frozen=True, eq=False)
class RowView:
    scan: Scan
    index: int  # from 0
    by: tuple[str, ...]  # a forest's explanation methods; none means the one behind the reason
    short: float | None
    n_columns: int  # to print
    n_paths: int
    tree: int | None

    def to_dict(self) -> dict[str, Any]:
        scan, index = self.scan, self.index
        return {
            "file": scan.table.name,
            "row": index + 1,
            "rows": scan.n_rows,
            "rank": 1 + np.count_nonzero(scan.scores > scan.scores[index]),
            "method": scan.detector.method,
            "anomaly_score": scan.scores[index],
            "anomaly_p": scan.detector.calibration.p_value(scan.scores[[index]])[0],
            "is_anomaly": scan.is_anomaly[index],
            "threshold": scan.cut.threshold,
            "top_column": self._why.top_columns[0],
            "reason": self._why.reasons[0],
            "cells": scan.table.cells(np.array([index])).to_dicts()[0],
            "contributions": {
                name: dict(zip(self._why.columns, values, strict=True)) for name, values in self._contributions.items()
            },
            "paths": [asdict(path) for path in self._paths],
            "tree": None if self.tree is None else self._text.tree(self.tree),
        }

    def print(self) -> None:
        found, scan = self.to_dict(), self.scan
        say(f"Row {found['row']} of {found['file']} (row 1 is the first under the header)")
        say(
            f"Score {score_text(found['anomaly_score'])} by {METHODS[found['method']].title}: "
            f"rank {found['rank']:,} of {scan.n_rows:,}, anomaly_p {found['anomaly_p']:.2g}."
        )
        verdict = "Flagged" if found["is_anomaly"] else "Not flagged"
        say(f"{verdict}: the threshold is {typable(scan.cut.threshold)} ({scan.cut.rule}).")
        say(f"{'Reason' if found['is_anomaly'] else 'Least usual'}: {found['reason']}")
        used = {scan.table.find(name) for name in self._why.columns}
        if others := [f"{name} = {_cell_text(cell)}" for name, cell in found["cells"].items() if name not in used]:
            say(f"Other cells: {', '.join(others)}")
        if self.n_columns:
            say()
            self._print_columns(found["cells"], self.n_columns)
        if self._paths:
            say()
            say(f"Shortest paths (a path of {self._model.forest.average_path:.2f} is average):")
            for path in self._paths:
                say(f"  tree {path.tree}: {path}")
        if found["tree"]:
            for line in ["", *found["tree"].split("\n")]:
                say(line)

    def pictures(self) -> dict[str, Any]:
        from oddrow import plot

        return {
            f"importances-{name}" if self.by else "importances": plot.importances(
                values, self._why.columns, title=f"Columns to blame for row {self.index + 1} ({name})"
            )
            for name, values in self._contributions.items()
        }

    def _print_columns(self, cells: dict[str, Any], count: int) -> None:
        first = next(iter(self._contributions.values()))
        shares, rows = blame_shares(first), []
        for column in np.argsort(-first, kind="stable")[:count]:
            name = self._why.columns[column]
            cell = cells[self.scan.table.find(name)]
            if cell in (None, ""):  # a column of the same name in other capitals may hold it
                cell = self._why.text(0, column)
            described = printable(name, _WIDEST_CELL), _cell_text(cell), self._usual(column)
            numbers = [f"{values[column]:z.3f}" for values in self._contributions.values()]
            rows.append([*described, f"{shares[column]:.0%}", *numbers])
        header = ["column", "value", "in training", "blame", *self._contributions]
        print_table(header, rows, right=range(3, len(header)))
        if len(first) > count:
            say(f"and {len(first) - count:,} more (--show N prints them)")

    def _usual(self, index: int) -> str:
        detector, value = self.scan.detector, self.scan.values[self.index, index]
        column = detector.schema.columns[index]
        if np.isnan(value):
            return f"{percent(detector.profile.empty[index])} empty"
        if column.role == "category":
            return f"{percent(column.counts[int(value)] / detector.n_training_rows)} of rows" if value >= 0 else "never"
        if column.role == "boolean":
            ends = detector.profile.usual(index)
            return f"mostly {usual_range(column, *ends)}".replace(" to ", " or ")
        return "mostly {} {}".format(*self._why.usual(0, index)).rstrip()

    @cached_property
    def _why(self) -> Explanation:
        return self.scan.explain(np.array([self.index]))

    @cached_property
    def _contributions(self) -> dict[str, np.ndarray]:
        if not self.by:
            return {"contribution": self._why.contributions[0]}
        forest, detector = self._model.forest, self.scan.detector
        return {
            name: by_input_column(detector, explain(forest, self._features, name, short=self.short)[0])
            for name in self.by
        }

    @cached_property
    def _paths(self) -> list[RowPath]:
        if not (self.n_paths and isinstance(self.scan.detector.model, ForestModel)):
            return []
        return sorted(self._text.paths(self._features), key=lambda path: path.length)[: self.n_paths]

    @property
    def _model(self) -> ForestModel:
        assert isinstance(self.scan.detector.model, ForestModel)
        return self.scan.detector.model

    @property
    def _features(self) -> np.ndarray:
        return self._model.features(self.scan.values[[self.index]])

    @cached_property
    def _text(self) -> ForestText:
        encoder, columns = self._model.encoder, self.scan.detector.layout.extended.columns
        features = [(columns[source], part) for source, part in zip(encoder.sources, encoder.parts, strict=True)]
        names = [_PART_NAMES[part].format(printable(column.name)) for column, part in features]
        times = {
            i: column.format for i, (column, part) in enumerate(features) if (column.role, part) == ("time", "value")
        }
        return ForestText(self._model.forest, names, times)


def _cell_text(cell: Any) -> str:
    return "empty" if cell is None or cell == "" else printable(str(cell), _WIDEST_CELL)
