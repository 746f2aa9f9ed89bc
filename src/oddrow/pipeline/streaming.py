"""Scans a file of any size as a run of batches. One thread reads ahead while the caller's scores.

A row's score does not depend on its batch, so the batches together equal a scan of the loaded table. Only a cut that
counts rows or anomalies needs the whole file; it takes a pass of its own first.
"""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from oddrow.columns.labels import LabelColumn
from oddrow.columns.sample import sample_rows
from oddrow.detector.fitted import FittedDetector
from oddrow.detector.options import FitOptions
from oddrow.detector.result import Scan
from oddrow.detector.threshold import Cut, CutRequest
from oddrow.errors import OddrowError
from oddrow.evaluation.thresholds import ONE_KIND_OF_LABEL, anomalies_for_tpr
from oddrow.methods.registry import METHODS
from oddrow.pipeline.fit import Training, fit_prepared, prepare, scan_table
from oddrow.pipeline.sampling import training_rows
from oddrow.pipeline.score_spool import ScoreSpool
from oddrow.runtime.progress import Listener, listener, listening
from oddrow.tables.limits import usable_memory
from oddrow.tables.read.source import Source
from oddrow.tables.table import Table

LOADED_BYTES = 400 * 2**20  # a larger table is streamed; with the interpreter and passing copies this stays under 1 GB
_RESULT_BYTES = 100  # a row's score, flag, p-value and reason, and their working copies
_NEIGHBOUR_BYTES = 16
_USUAL_NEIGHBOURS = 20


def prepare_source(source: Source, options: FitOptions, keep_text: bool) -> Training:
    """``prepare`` on the whole file, or on a uniform sample where it is large and the method needs no more."""
    settings = options.method_settings
    if options.entity is not None:
        _require_room([source], "an entity's history", "leave out --entity, or use oddrow.spark")
    elif "metric" in METHODS[options.method].defaults:
        neighbours = int(np.max(settings.get("k") or settings.get("min_samples") or _USUAL_NEIGHBOURS))
        remedy = "use --method auto or forest, or fit on fewer rows with --save and run `oddrow score` on the rest"
        _require_room([source], f"exact {options.method}", remedy, neighbours * _NEIGHBOUR_BYTES)
    elif _loaded_bytes(source) > min(LOADED_BYTES, usable_memory() // 4):
        n_rows = max(training_rows(source.memory_estimate() / source.row_estimate()), settings.get("sample_size", 0))
        sample = sample_rows(source, n_rows, int(options.seed))
        # The cut is found on the whole file: a sample may hold none of its few anomalies.
        return prepare(sample, replace(options, cut=CutRequest()))
    return prepare(source.read(keep_text), options)


def fit_and_stream(source: Source, training: Training, options: FitOptions) -> Iterator[Scan]:
    """Fit to what ``prepare_source`` gave, and scan every row of the file."""
    if training.table.is_whole:
        yield fit_prepared(training, options)
        return
    detector = fit_prepared(training, replace(options, cut=CutRequest())).detector
    labels = None if training.label is None else LabelColumn(training.label, options.positive)
    for scan in stream_scans(detector, source, options.cut, labels):
        yield replace(scan, detector=replace(detector, cut=options.cut.lasting(scan.cut)), is_training=True)


def score_source(
    detector: FittedDetector,
    source: Source,
    request: CutRequest,
    labels: LabelColumn | None,
    history: Source | None,
    keep_text: bool,
) -> Iterator[Scan]:
    """Scan a file as new rows. It is loaded only for an entity's history, which any row may belong to."""
    if not detector.layout.history:
        yield from stream_scans(detector, source, request, labels)
        return
    remedy = "score fewer days at a time, with the days before as --history, or use oddrow.spark"
    _require_room([source, history] if history else [source], "an entity's history", remedy)
    table = source.read(keep_text)
    scan = scan_table(
        detector, table, history.read() if history else None, request, labels.read(table) if labels else None
    )
    if labels:
        labels.announce()
    yield scan


def stream_scans(
    detector: FittedDetector, source: Source, request: CutRequest, labels: LabelColumn | None
) -> Iterator[Scan]:
    """The scan of each batch in order, all under the cut that ``request`` comes to on the whole file."""
    with contextlib.ExitStack() as stack:
        cut, spool = detector.cut, None
        if request.threshold is not None:
            cut = request.cut_at(request.threshold)
        elif request:
            spool = stack.enter_context(contextlib.closing(ScoreSpool()))
            cut = _find_cut(detector, source, request, labels, spool)
        for batch in _read_ahead(source, detector, f"Scoring {source.name}"):
            with listening(_NotesOnly(listener())):
                values, known = detector.layout.values(batch), labels.read(batch) if labels else None
                scores = spool.read(batch.first_row, batch.n_rows) if spool else detector.model.score(values)
            yield Scan(detector, batch, values, scores, cut, known, is_training=False)
    if labels:
        labels.announce()


def _find_cut(
    detector: FittedDetector, source: Source, request: CutRequest, labels: LabelColumn | None, spool: ScoreSpool
) -> Cut:
    """Score every row into the spool, and find the threshold."""
    any_normal = False
    with contextlib.closing(ScoreSpool()) as anomalies:
        for batch in _read_ahead(source, detector, f"Ranking {source.name}"):
            with listening(_NotesOnly(listener())):
                scan = scan_table(detector, batch)
            spool.append(scan.scores)
            # Labels that were asked for are read now in any case, so that a wrong name does not cost a pass.
            if labels and labels.needed and (known := labels.read(batch)) is not None:
                anomalies.append(scan.scores[known == 1])
                any_normal |= bool((known == 0).any())
        if count := request.count(spool.n_rows):
            threshold, n_flagged = spool.highest(min(count, spool.n_rows))
            return request.cut_at(threshold, tied=n_flagged - count)
        if not (anomalies.n_rows and any_normal):
            raise OddrowError(ONE_KIND_OF_LABEL)
        assert request.tpr is not None
        return request.cut_at(anomalies.highest(anomalies_for_tpr(anomalies.n_rows, request.tpr))[0])


def _read_ahead(source: Source, detector: FittedDetector, task: str) -> Iterator[Table]:
    """The batches, each read while the one before is worked on. Notes and progress stay on the caller's thread."""
    batches = source.batches(detector.schema.plain_numbers(source.origin))
    heard, total = _Recorder(), source.row_estimate()

    def read() -> Table | None:
        with listening(heard):
            return next(batches, None)

    with ThreadPoolExecutor(1, "oddrow-reader") as reader:
        pending = reader.submit(read)
        while (batch := pending.result()) is not None:
            pending = reader.submit(read)
            yield batch
            done = batch.first_row + batch.n_rows
            listener().advance(task, done, max(total, done + 1))  # the total is an estimate
    listener().advance(task, total, total)
    for text in heard.notes:
        listener().note(text)


class _Recorder(Listener):
    def __init__(self) -> None:
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        self.notes.append(text)


class _NotesOnly(Listener):
    """Hides the progress within a batch, which would start again from nothing with each."""

    def __init__(self, outer: Listener) -> None:
        self._outer = outer

    def note(self, text: str) -> None:
        self._outer.note(text)


def _loaded_bytes(source: Source, row_bytes: int = 0) -> int:
    return source.memory_estimate() + source.row_estimate() * (_RESULT_BYTES + row_bytes)


def _require_room(sources: list[Source], work: str, remedy: str, row_bytes: int = 0) -> None:
    # The cells and values are counted twice, for the copies that parsing and sorting make.
    needed = sum(_loaded_bytes(source, row_bytes) + source.memory_estimate() for source in sources)
    if needed > (memory := usable_memory()):
        raise OddrowError(
            f"{work} needs all of {' and '.join(source.name for source in sources)} in memory, about "
            f"{needed / 1e9:,.1f} GB where there are {memory / 1e9:,.1f} GB; {remedy}"
        )
