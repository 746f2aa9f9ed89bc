"""``oddrow explain``: one row of a scan in depth."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from oddrow.api import Detector
from oddrow.columns.profile import usual_range
from oddrow.detector.explanation import Explanation
from oddrow.detector.fitted import FittedDetector
from oddrow.detector.keywords import File, PictureOptions, Pictures, checked, taken
from oddrow.detector.result import Scan
from oddrow.detector.unreadable import Readable
from oddrow.errors import OddrowError
from oddrow.forest.conditions import ForestText, RowPath
from oddrow.forest.explain import METHODS, check_method, explain
from oddrow.methods.classic.models import ForestModel
from oddrow.pipeline.datasets import loaded
from oddrow.pipeline.scanning import scan_table
from oddrow.pipeline.training import fit_and_scan
from oddrow.runtime.threads import limit_threads
from oddrow.tables.table import Table
from oddrow.text.escaping import printable
from oddrow.text.formats import percent
from oddrow.workflows.files import check_outputs, write_plots
from oddrow.workflows.runs import saved_model

_SHOWN_PATHS = 3
_PART_NAMES = {"value": "{}", "rarity": "rarity({})", "hour": "hour({})", "weekday": "weekday({})"}


def explain_row(
    table: Any,
    row: int | None = None,
    *,
    model: Detector | File | None = None,
    history: Any = None,
    by: Iterable[str] = (),
    short: float | None = None,
    paths: int | None = None,
    tree: int | None = None,
    **options: Unpack[PictureOptions],
) -> "RowAccount":
    """Do what ``oddrow explain`` does: say why one row scores as it does.

    Parameters
    ----------
    table : path, frame, 2-D array or list of dicts
    row : int, optional
        Counted from 1. By default the row with the highest score.
    model, history
        As for `run`.
    by, short, paths, tree
        For a forest: the ways to explain it, the longest path that is short, how many of the row's shortest paths to
        give, and a tree to give whole.
    **options
        Those of `Detector`, and ``plots``, a folder for the pictures.

    Returns
    -------
    RowAccount
        Its ``to_dict()`` is what ``--json`` prints.
    """
    given, ways = dict[str, Any](options), forest_ways(by, short, options.get("method"))
    checked(given, PictureOptions)
    outputs, n_jobs = checked(taken(given, Pictures), Pictures), given.pop("n_jobs", None)
    check_outputs([], outputs)
    if paths is not None and paths < 0:
        raise OddrowError(f"--paths must be 0 or more, not {paths}")
    with limit_threads(n_jobs):
        if model is not None:
            fitted, reading, request = saved_model(model, given, table)
            earlier = None if history is None else loaded(history, replace(reading, query=None))
            scan = scan_table(fitted, with_row(loaded(table, reading, keep_text=True), row), earlier, request)
        elif history is not None:
            raise OddrowError("--history needs --model")
        else:
            asked = Detector(**given).options
            scan = fit_and_scan(with_row(loaded(table, asked.reading, keep_text=True), row), asked)
    for name, value in {"by": ways or None, "short": short, "paths": paths, "tree": tree}.items():
        if value is not None and not isinstance(scan.detector.model, ForestModel):
            raise OddrowError(
                f"--{name} is for forests, not {scan.detector.method}; leave it out, or use --method forest, robust or "
                "extended"
            )
    index = int(scan.ranked(1)[0]) if row is None else row - 1
    account = RowAccount(scan, index, ways, short, _SHOWN_PATHS if paths is None else paths, tree)
    if "plots" in outputs:
        write_plots(account.pictures(), outputs)
    return account


def forest_ways(by: Iterable[str], short: float | None, method: str | None) -> tuple[str, ...]:
    """The ways to explain a forest that were asked for, checked."""
    if method in METHODS:
        raise OddrowError(f"{method} is a way to explain a forest; use --method forest --by {method}")
    ways = tuple(dict.fromkeys([by] if isinstance(by, str) else by))
    for way in ways or METHODS[:1]:
        check_method(way, short)
    return ways


def with_row(table: Table, row: int | None) -> Table:
    if row is not None and not 1 <= row <= table.n_rows:
        raise OddrowError(
            f"there is no row {row} in {table.name}: rows count from 1, the first under the header, to {table.n_rows}"
        )
    return table


def forest_of(detector: FittedDetector) -> ForestModel:
    assert isinstance(detector.model, ForestModel)
    return detector.model


def by_input_column(detector: FittedDetector, per_feature: np.ndarray) -> np.ndarray:
    """A forest's credits, along the last axis, added up for each input column."""
    encoder, rows = forest_of(detector).encoder, per_feature.reshape(-1, per_feature.shape[-1])
    folded = detector.layout.to_input_columns(encoder.to_columns(rows[:, : len(encoder.sources)]))
    return folded.reshape(*per_feature.shape[:-1], -1)


@dataclass(frozen=True, eq=False)
class RowAccount:
    scan: Scan
    index: int  # from 0
    by: tuple[str, ...]  # a forest's explanation methods; none means the one behind the reason
    short: float | None
    n_paths: int
    tree: int | None

    def to_dict(self) -> dict[str, Any]:
        """All that ``--json`` prints."""
        scan, columns = self.scan, self.why.columns
        return {
            "file": scan.table.name,
            "rows": scan.n_rows,
            "rank": 1 + int(np.count_nonzero(scan.scores > scan.scores[self.index])),
            "method": scan.detector.method,
            "threshold": scan.cut.threshold,
            **scan.described(np.array([self.index]))[0],
            "contributions": {
                name: dict(zip(columns, values.tolist(), strict=True)) for name, values in self.contributions.items()
            },
            "paths": [asdict(path) for path in self.paths],
            "tree": None if self.tree is None else self._text.tree(self.tree),
        }

    def pictures(self) -> dict[str, Any]:
        from oddrow import plot

        return {
            f"importances-{name}" if self.by else "importances": plot.importances(
                values, self.why.columns, title=f"Columns to blame for row {self.index + 1} ({name})"
            )
            for name, values in self.contributions.items()
        }

    def in_training(self, index: int) -> str:
        """What training showed of a column, beside this row's cell."""
        if index >= len((detector := self.scan.detector).schema.columns):  # a key
            return ""
        column, value = detector.schema.columns[index], self.scan.values[self.index, index]
        if np.isnan(value):
            return f"{percent(detector.profile.empty[index])} empty"
        if column.role == "category":
            return f"{percent(column.counts[int(value)] / detector.n_training_rows)} of rows" if value >= 0 else "never"
        if column.role == "boolean":
            return f"mostly {usual_range(column, *detector.profile.usual(index))}".replace(" to ", " or ")
        return "mostly {} {}".format(*self.why.usual(0, index)).rstrip()

    @cached_property
    def why(self) -> Explanation:
        return self.scan.explain(np.array([self.index]))

    @cached_property
    def contributions(self) -> dict[str, np.ndarray]:
        if not self.by:
            return {"contribution": self.why.contributions[0]}
        detector, forest = self.scan.detector, forest_of(self.scan.detector).forest
        credits = (explain(forest, self._features, name, short=self.short)[0] for name in self.by)
        return {name: by_input_column(detector, own) for name, own in zip(self.by, credits, strict=True)}

    @cached_property
    def paths(self) -> list[RowPath]:
        if not (self.n_paths and isinstance(self.scan.detector.model, ForestModel)):
            return []
        return sorted(self._text.paths(self._features), key=lambda path: path.length)[: self.n_paths]

    @property
    def _features(self) -> np.ndarray:
        return forest_of(self.scan.detector).features(Readable.of(self.scan.values[[self.index]]).values)

    @cached_property
    def _text(self) -> ForestText:
        model, columns = forest_of(self.scan.detector), self.scan.detector.layout.extended.columns
        features = [(columns[one], part) for one, part in zip(model.encoder.sources, model.encoder.parts, strict=True)]
        names = [_PART_NAMES[part].format(printable(column.name)) for column, part in features]
        times = {i: one.format for i, (one, part) in enumerate(features) if (one.role, part) == ("time", "value")}
        return ForestText(model.forest, names, times)
