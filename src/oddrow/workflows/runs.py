"""``oddrow scan`` and ``oddrow score``: a table of any size in, files and a summary out."""

import collections
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Unpack

from oddrow.api import Detector, load, warn_of_drift
from oddrow.columns.labels import LabelColumn
from oddrow.columns.schema import Schema
from oddrow.detector.fitted import FittedDetector
from oddrow.detector.keywords import CutChoice, File, Options, Outputs, Reading, checked, flag_of, taken
from oddrow.detector.result import Scan
from oddrow.detector.storage.model_file import save_model
from oddrow.detector.threshold import CutRequest
from oddrow.errors import OddrowError
from oddrow.feedback.worklist import Worklist
from oddrow.pipeline.datasets import for_fitting, for_scoring, has_history, opened
from oddrow.pipeline.scanning import Scans, scan_dataset
from oddrow.pipeline.summary import Summary
from oddrow.pipeline.training import fit_detector, prepare
from oddrow.runtime.progress import listener
from oddrow.runtime.threads import limit_threads
from oddrow.tables.read.source import Source
from oddrow.tables.table import ReadOptions, Table
from oddrow.tables.write.output import check_table_output, write_batches
from oddrow.workflows.files import STANDARD_STREAM, check_outputs, write_plots
from oddrow.workflows.observer import observer

_SHOWN, _MOST_SHOWN_UNASKED = 10, 100


class RunOptions(Options, Outputs, total=False):
    pass


@dataclass(frozen=True, eq=False)
class Run:
    """What `run` found.

    Attributes
    ----------
    detector : Detector
    n_rows, n_flagged : int
    top : list of dict
        The highest rows: each one's number from 1, its five results, its ``reasons`` as records, and its ``cells``.
    """

    detector: Detector
    summary: Summary

    @property
    def n_rows(self) -> int:
        return self.summary.n_rows

    @property
    def n_flagged(self) -> int:
        return self.summary.n_flagged

    @property
    def top(self) -> list[dict[str, Any]]:
        return self.summary.best.described(self.summary.best.ranked(self.summary.shown))

    def to_dict(self) -> dict[str, Any]:
        """All that ``--json`` prints."""
        summary, fitted, evaluation = self.summary, self.summary.detector, self.summary.evaluation
        return {
            "file": summary.best.table.name,
            "rows": summary.n_rows,
            "flagged": summary.n_flagged,
            "threshold": summary.cut.threshold,
            "rule": summary.cut.rule,
            "method": fitted.method,
            "settings": dict(fitted.settings),
            "seed": fitted.seed,
            "columns": column_roles(fitted.schema),
            "rules": fitted.rules,
            "notes": summary.best.table.origin.notes or [],
            "drift": summary.drift(),
            "evaluation": evaluation and evaluation.to_dict(),
            "top": self.top,
        }


def run(
    table: Any,
    *,
    model: Detector | File | None = None,
    history: Any = None,
    history_query: str | None = None,
    state: File | None = None,
    show: int | None = None,
    **options: Unpack[RunOptions],
) -> Run:
    """Do what ``oddrow scan`` does, or with a ``model`` what ``oddrow score`` does. A large file is streamed.

    Parameters
    ----------
    table : path, frame, 2-D array or list of dicts
    model : Detector or path, optional
        Score with this, rather than fit to ``table``.
    history : table, optional
        Earlier rows, for a ``model`` with an entity.
    history_query : str, optional
        What ``query`` is to ``table``.
    state : path, optional
        A file that keeps each entity's past from run to run, so that a table in time order is streamed.
    show : int, optional
        How many of the highest rows the result holds: by default 10, or ``top`` up to 100.
    **options
        Those of `Detector`, and the files to write: ``out``, ``workbook``, ``report``, ``plots`` and ``save``.

    Examples
    --------
    >>> rows = [{"amount": 4 + row % 7 / 2} for row in range(200)] + [{"amount": 900}]
    >>> found = run(rows, out="ranked.csv")
    >>> found.n_flagged, found.top[0]["row"]
    (1, 201)
    """
    given = dict[str, Any](options)
    checked(given, RunOptions)
    outputs, n_jobs = checked(taken(given, Outputs), Outputs), given.pop("n_jobs", None)
    if show is not None and show < 0:
        raise OddrowError(f"--show must be 0 or more, not {show}")
    if history is None and history_query is not None:
        raise OddrowError("--history-query needs --history, the database to run it on")
    check_outputs([table, model, history, state], outputs)
    with limit_threads(n_jobs), contextlib.ExitStack() as until_written:
        if model is None:
            if history is not None or state is not None:
                raise OddrowError(f"--{'state' if history is None else 'history'} needs --model")
            scans, source, request = _fitted_scans(table, given, outputs)
        else:
            scans, source, request = _scored_scans(
                table, model, (history, history_query), state, given, outputs, until_written
            )
        shown = min(request.top or _SHOWN, _MOST_SHOWN_UNASKED) if show is None else show
        summary = _delivered(scans, source, request, shown, outputs)
    warn_of_drift(summary.drift(), stacklevel=3)
    return Run(model if isinstance(model, Detector) else Detector.from_fitted(scans.detector, source.paths), summary)


def column_roles(schema: Schema) -> list[dict[str, str]]:
    return [{"name": name, "role": role, "detail": text} for name, role, text in schema.summary()]


def saved_model(
    model: Detector | File, given: dict[str, Any], table: Any = None
) -> tuple[FittedDetector, ReadOptions, CutRequest]:
    """A model, how to read its table, and the cut. The other options that are left in ``given`` are refused."""
    changes, request = checked(taken(given, Reading), Reading), CutRequest(**taken(given, CutChoice))
    for name in checked(given, Options):
        raise OddrowError(f"{flag_of(name)} is settled by the saved model")
    # A file's layout is its own: only a detector in hand brings its options for reading.
    detector, reading = (
        (model, model.reading_for(table)) if isinstance(model, Detector) else (load(model), ReadOptions())
    )
    return detector.fitted_, replace(reading, **changes), request


_Started = tuple[Scans, Source | Table, CutRequest]


def _fitted_scans(table: Any, given: dict[str, Any], outputs: dict[str, Any]) -> _Started:
    options = Detector(**given).options
    source = _checked_source(opened(table, options.reading), None, outputs)
    training = prepare(for_fitting(source, options, keep_text="out" in outputs), options)
    observer().prepared(training)
    return fit_detector(training, options), source, options.cut


def _scored_scans(
    table: Any,
    model: Any,
    past: tuple[Any, str | None],
    state: File | None,
    given: dict[str, Any],
    outputs: dict[str, Any],
    until_written: contextlib.ExitStack,
) -> _Started:
    label, positive = given.pop("label", None), given.pop("positive", None)
    fitted, reading, request = saved_model(model, given, table)
    history, for_history = past[0], replace(reading, query=past[1])
    if fitted.layout.history and history is None and state is None:
        listener().note(f"Each {fitted.layout.history.entity} starts with no history; --history supplies earlier rows.")
    name, is_needed = fitted.label if label is None else str(label), (label, positive, request.tpr) != (None,) * 3
    if name is None and is_needed:
        raise OddrowError("--tpr and --positive need known anomalies; name their column with --label")
    positive = fitted.positive if positive is None and name == fitted.label else positive
    earlier = opened(history, for_history) if has_history(history) else None
    source = _checked_source(opened(table, reading), earlier, outputs)
    if state is None:
        data = for_scoring(source, fitted.layout, earlier, keep_text="out" in outputs)
    else:
        from oddrow.pipeline.live import Live, RememberedRows

        live = until_written.enter_context(Live(fitted, for_history, earlier, state))
        until_written.enter_context(live.transaction())  # a run that fails can then be made again
        data = RememberedRows(source, live)
    labels = None if name is None else LabelColumn(name, positive, is_needed)
    return scan_dataset(fitted, data, request, labels), source, request


def _checked_source(source: Source | Table, earlier: Source | Table | None, outputs: dict[str, Any]) -> Source | Table:
    """Refuse what shows only once the inputs are open: one file of a folder as an output, or too many rows."""
    check_outputs([*source.paths, *(earlier.paths if earlier else ())], outputs)
    if str(outputs.get("out")).lower().endswith(".xlsx"):
        n_rows = source.n_rows if isinstance(source, Table) else sum(frame.height for frame in source.frames())
        check_table_output(outputs["out"], n_rows=n_rows)
    return source


def _delivered(scans: Scans, source: Source | Table, cut: CutRequest, shown: int, outputs: dict[str, Any]) -> Summary:
    """Go through the batches once, each used and let go, and write every file."""
    findings = None
    if "report" in outputs or "plots" in outputs:
        from oddrow.report.findings import Findings

        findings = Findings(source.name, outputs.get("projection", "pca"), cut.tpr, shown)
    summary = findings or Summary(shown, cut.tpr)
    worklist = Worklist() if "workbook" in outputs else None

    def gathered() -> Iterator[Scan]:
        for scan in scans:
            summary.add(scan)
            if worklist:
                worklist.add(scan)
            yield scan

    if "out" in outputs:
        write_batches(outputs["out"], ((scan.table, scan.added_columns()) for scan in gathered()), source.paths)
    else:
        collections.deque(gathered(), maxlen=0)
    if worklist:
        worklist.write(outputs["workbook"], summary, observer().command, source.paths)
        observer().wrote("the flagged rows, to review,", outputs["workbook"])
    if "save" in outputs:
        save_model(scans.detector, outputs["save"], source.paths)
    if findings and "report" in outputs:
        from oddrow.report.page import write_report

        write_report(findings, outputs["report"], observer().command)
    if findings and "plots" in outputs:
        from oddrow.report.scan_plots import scan_plots

        write_plots(scan_plots(findings), outputs)
    for name, what in ("out", "every row, scored,"), ("report", "the report"), ("save", "the model"):
        if outputs.get(name, STANDARD_STREAM) != STANDARD_STREAM:
            observer().wrote(what, outputs[name])
    return summary
