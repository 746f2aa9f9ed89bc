"""A scan's flagged rows as the first sheet of a review workbook, and that sheet as a table again."""

import datetime
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from oddrow.columns.column import EPOCH, Column
from oddrow.detector.result import Scan
from oddrow.errors import OddrowError
from oddrow.methods.registry import METHODS
from oddrow.pipeline.summary import Summary
from oddrow.tables.cells.words import name_key
from oddrow.tables.read.source import compact
from oddrow.tables.read.verdicts import NOTE, VERDICT
from oddrow.tables.table import Origin, Table
from oddrow.tables.write.atomic import PathLike
from oddrow.tables.write.review_workbook import OWN_COLUMNS, write_review_workbook
from oddrow.tables.write.workbook import MAX_CHARACTERS
from oddrow.version import VERSION

MOST_ROWS = 100_000  # nobody reviews more, and a spreadsheet is slow to open them
_OWN = (*OWN_COLUMNS, "row", "reason")
_RENAMED = "_input"
_BLAMED, _SCORE = "top_column", "anomaly_score"
_EXCEL_YEARS = (-2.2e9, 2.5e11)  # about 1900 to 9999, in seconds


class Worklist:
    """Gathers the flagged rows of the scans that are added in file order."""

    def __init__(self) -> None:
        self._cells: list[pl.DataFrame] = []
        self._values: list[np.ndarray] = []
        self._results: list[pl.DataFrame] = []
        self._scan: Scan | None = None

    def add(self, scan: Scan, rows: np.ndarray | None = None) -> None:
        """``rows`` are listed in place of the flagged ones."""
        rows, self._scan = np.flatnonzero(scan.is_anomaly) if rows is None else rows, self._scan or scan
        if len(rows) + sum(map(len, self._values)) > MOST_ROWS:
            raise OddrowError(
                f"a review workbook takes up to {MOST_ROWS:,} flagged rows; flag fewer with --top or --rate"
            )
        why, numbers = scan.explain(rows), np.asarray(scan.table.row_numbers)[rows] + 1
        words = pl.DataFrame(
            {"reason": why.reasons, _BLAMED: why.top_columns}, {"reason": pl.String, _BLAMED: pl.String}
        )
        self._results.append(words.hstack([pl.Series("row", numbers), pl.Series(_SCORE, scan.scores[rows])]))
        self._cells.append(compact(scan.table.cells(rows)))
        self._values.append(scan.values[rows, : scan.detector.layout.first_key])

    def write(
        self,
        path: PathLike,
        summary: Summary,
        command: str,
        inputs: Iterable[PathLike] = (),
        filled: Mapping[int, tuple[str | None, str]] | None = None,
    ) -> None:
        """``filled`` holds the verdict and the note that some rows have already, by their place in the table."""
        assert self._scan
        layout, origin, results = self._scan.detector.layout, self._scan.table.origin, pl.concat(self._results)
        order = np.argsort(-results[_SCORE].to_numpy(), kind="stable")
        results, cells, values = results[order], pl.concat(self._cells)[order], np.concatenate(self._values)[order]
        schema, formats = layout.schema, {}
        for index, column in enumerate(schema.columns):
            # A cell that also holds a currency, or a column that namesakes fill, would not read back the same.
            if schema.inputs.count(column.input) == 1 and not column.merged and (name := origin.match(column.input)):
                cells = cells.with_columns(_typed(column, values[:, index], cells[name]))
                formats[name] = _number_format(column)
        names = {name: name + _RENAMED if name_key(name) in _OWN else name for name in cells.columns}
        history = layout.history.plan.names if layout.history else ()
        hidden = [pl.Series(name, values[:, index]) for index, name in enumerate(history, len(schema.columns))]
        cells = cells.drop(history, strict=False).rename(names, strict=False)
        items = results["row", "reason"].hstack(cells).hstack(hidden)
        if filled:
            typed = [filled.get(row - 1, (None, None)) for row in results["row"]]
            items = items.hstack(pl.DataFrame(typed, {VERDICT: pl.String, NOTE: pl.String}, orient="row"))
        marked = [names.get(origin.match(name) or "") for name in results[_BLAMED]]
        formats = {names[name]: code for name, code in formats.items() if code}
        write_review_workbook(
            path, items, _facts(summary, command), marked=marked, hidden=history, formats=formats, inputs=inputs
        )


def as_scanned(table: Table) -> Table:
    """A review sheet's rows under the headers that they were scanned with. Any other table is left as it is."""
    stems = {name: name.removesuffix(_RENAMED) for name in table.columns if name.endswith(_RENAMED)}
    originals = {name: stem for name, stem in stems.items() if name_key(stem) in _OWN}
    if not (originals and set(_OWN) <= set(table.columns)):
        return table
    cells = table.cells().drop(_OWN).rename(originals)
    return Table(cells, Origin(table.name, cells.columns, table.origin.options, table.paths, head=cells))


def _facts(summary: Summary, command: str) -> dict[str, Any]:
    detector, roles = summary.detector, dict[str, list[str]]()
    for name, role, _ in detector.schema.summary():
        roles.setdefault(f"{role} columns", []).append(name)
    facts = {
        "file": summary.best.table.name,
        "written": datetime.datetime.now().replace(microsecond=0),
        "command": command or None,
        "oddrow": VERSION,
        "rows": summary.n_rows,
        "flagged": summary.n_flagged,
        "which rows": summary.cut.rule,
        "threshold": summary.cut.threshold,
        "method": METHODS[detector.method].title,
        "settings": ", ".join(f"{name} {value}" for name, value in detector.settings) or None,
        "seed": detector.seed,
        "training rows": detector.n_training_rows,
        "verdicts learned": detector.n_verdicts,
        **{role: ", ".join(names) for role, names in roles.items()},
        "rules": "\n".join(detector.rules) or None,
        "notes": "\n".join([*(summary.best.table.origin.notes or ()), *summary.drift()]) or None,
        "next": "Choose your verdicts, save, and run: oddrow learn MODEL THIS_FILE --save NEW_MODEL",
    }
    return {
        name: fact[:MAX_CHARACTERS] if isinstance(fact, str) else fact
        for name, fact in facts.items()
        if fact is not None
    }


def _typed(column: Column, values: np.ndarray, cells: pl.Series) -> pl.Series:
    """Numbers and times as the model read them. A cell that it could not read stays as it came."""
    if column.role == "number" and not column.offset:
        is_read, read = np.isfinite(values), values.tolist()
    elif column.role == "time":
        is_read = (values > _EXCEL_YEARS[0]) & (values < _EXCEL_YEARS[1])
        read = [_moment(seconds, column.clock) for seconds in np.where(is_read, values, 0).tolist()]
    else:
        return cells
    mixed = [typed if use else cell for use, typed, cell in zip(is_read.tolist(), read, cells, strict=True)]
    return pl.Series(cells.name, mixed, pl.Object)


def _moment(seconds: float, clock: str) -> datetime.date | datetime.time:
    moment = EPOCH + datetime.timedelta(seconds=seconds)
    if clock == "time" and moment.date() == EPOCH.date():
        return moment.time()
    return moment.date() if clock == "date" and moment.time() == datetime.time() else moment


def _number_format(column: Column) -> str:
    if column.role != "number" or column.offset:
        return ""
    return "0.0##%" if column.percent else f"#,##0.{'0' * column.decimals}" if column.decimals > 0 else ""
