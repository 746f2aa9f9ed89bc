"""Several methods on the same labelled rows, optionally over shuffles and samples, or with noise columns added."""

import contextlib
import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np

from oddrow.columns.column import Column
from oddrow.columns.sample import own_generator
from oddrow.detector.fitted import Settings
from oddrow.detector.options import FitOptions
from oddrow.detector.threshold import CutRequest
from oddrow.errors import OddrowError
from oddrow.evaluation.curve import Curve
from oddrow.evaluation.metrics import Confusion, Evaluation, judge
from oddrow.evaluation.score_counts import ScoreCounts
from oddrow.pipeline.summary import LabelTally
from oddrow.pipeline.training import Training, fit_detector
from oddrow.runtime.progress import Listener, listener, listening

MAX_NOISE = 2000
_WARM_UP_ROWS = 300


@dataclass(frozen=True)
class Design:
    """Which rows and columns each run sees. Every method sees the same ones."""

    shuffles: int | None = None  # runs, each with a fresh seed; None is one run
    rows: int | None = None  # drawn at random for each run; None is all
    noise: int = 0  # standard normal columns to add
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value, least in ("shuffles", self.shuffles, 1), ("rows", self.rows, 2), ("noise", self.noise, 0):
            if value is not None and value < least:
                raise OddrowError(f"{name} must be {least} or more, not {value}")
        if self.noise > MAX_NOISE:
            raise OddrowError(f"noise must be at most {MAX_NOISE:,} columns, not {self.noise:,}")


@dataclass(frozen=True, eq=False)
class Example:
    """One run, kept for drawing."""

    scores: ScoreCounts
    threshold: float
    settings: Settings


@dataclass(frozen=True, eq=False)
class MethodResult:
    method: str
    seconds: tuple[float, ...]  # to fit and score, for each run
    confusions: tuple[Confusion, ...]  # for each run
    evaluations: tuple[Evaluation, ...]  # for each run whose rows hold both labels
    curves: tuple[Curve, ...]  # for each of those
    example: Example | None  # the first of those

    @property
    def confusion(self) -> Confusion:
        """Pooled over all the runs."""
        return sum(self.confusions[1:], self.confusions[0])

    @property
    def evaluation(self) -> Evaluation | None:
        """Each figure's mean over the runs that hold both labels, but the confusion pooled over all."""
        return replace(_mean(self.evaluations), confusion=self.confusion) if self.evaluations else None

    def to_dict(self) -> dict[str, Any]:
        evaluation = self.evaluation
        return {
            "method": self.method,
            "seconds": float(np.mean(self.seconds)),
            **(evaluation.to_dict() if evaluation else {"confusion": self.confusion.to_dict()}),
            "by_run": {
                "roc_auc": [run.roc_auc for run in self.evaluations],
                "average_precision": [run.average_precision for run in self.evaluations],
                "accuracy": [run.accuracy for run in self.confusions],
                "accuracy_flagging_nothing": [run.accuracy_flagging_nothing for run in self.confusions],
            },
        }


@dataclass(frozen=True, eq=False)
class Comparison:
    design: Design
    n_rows: int  # in each run
    n_columns: int  # that the methods see, without the noise
    results: tuple[MethodResult, ...]

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        sizes = {"rows": self.n_rows, "columns": self.n_columns, "noise_columns": self.design.noise}
        return {**sizes, "runs": self.design.shuffles or 1, "methods": [result.to_dict() for result in self.results]}


def compare(training: Training, contenders: Sequence[FitOptions], design: Design) -> Comparison:
    """Fit each of the ``contenders`` to each run's rows, without their labels, and judge it against them."""
    total = len(training.values)
    if not _has_both_labels(training):
        raise OddrowError("comparing methods needs a label column that holds both anomalies and normal rows")
    if (design.rows or 0) > total:
        raise OddrowError(f"rows is {design.rows:,}, but {training.table.name} has only {total:,}")
    results = tuple(_run_method(training.widened(options.method), options, design) for options in contenders)
    return Comparison(design, design.rows or total, len(training.layout.schema.columns), results)


def _has_both_labels(training: Training) -> bool:
    return training.known is not None and bool((training.known == 1).any() and (training.known == 0).any())


def _run_method(training: Training, options: FitOptions, design: Design) -> MethodResult:
    seconds, confusions, evaluations, curves, example = [], [], [], [], None
    runs = design.shuffles or 1
    # A first fit loads or compiles the method's kernels, which is no part of its time.
    with listening(Listener()), contextlib.suppress(OddrowError):
        few = Design(rows=min(_WARM_UP_ROWS, len(training.values)), noise=design.noise)
        fit_detector(next(_variants(training, few)), replace(options, cut=CutRequest()))
    for run, variant in enumerate(_variants(training, design)):
        if options.cut.tpr is not None and not _has_both_labels(variant):
            raise OddrowError("tpr needs anomalies and normal rows in every sample; raise rows, or leave tpr out")
        with listening(listener() if runs == 1 else Listener()):  # or each run would repeat the method's notes
            start = time.perf_counter()
            # The order of the rows changes no model, so a shuffle is a fresh seed.
            scan = fit_detector(variant, replace(options, seed=(options.seed + run) % 2**63)).whole()
            seconds.append(time.perf_counter() - start)
        tally = LabelTally()
        tally.add(scan)
        confusions.append(tally.confusion)
        if tally.counts and (curve := tally.curve):
            evaluations.append(judge(curve, tally.confusion, tpr=options.cut.tpr))
            curves.append(curve)
            example = example or Example(tally.counts, scan.cut.threshold, scan.detector.settings)
        listener().advance(f"Runs of {options.method}", len(seconds), runs)
    return MethodResult(options.method, tuple(seconds), tuple(confusions), tuple(evaluations), tuple(curves), example)


def _variants(training: Training, design: Design) -> Iterator[Training]:
    """Each run's rows. Columns were parsed once, on the whole table, so an entity's history survives sampling."""
    assert training.known is not None
    # Rows and noise have streams of their own, so that adding noise leaves the samples as they were.
    row_rng, noise_rng = own_generator(design.seed).spawn(2)
    schema, total = training.layout.schema, len(training.values)
    taken = set(schema.names)
    names = (name for number in itertools.count(1) if (name := f"noise_{number}") not in taken)
    added = tuple(Column(name, "number") for name in itertools.islice(names, design.noise))
    layout = replace(training.layout, schema=replace(schema, columns=schema.columns + added))
    for _ in range(design.shuffles or 1):
        values, known = training.values, training.known
        if design.rows:
            rows = row_rng.choice(total, design.rows, replace=False)
            values, known = values[rows], known[rows]
        if added:
            own, derived = np.hsplit(values, [len(schema.columns)])
            values = np.hstack([own, noise_rng.normal(size=(len(values), len(added))), derived])
        yield replace(training, layout=layout, values=values, known=known)


def _mean(items: Sequence[Any]) -> Any:
    """The mean of numbers, or of each member of like dataclasses or tuples. A mean of counts is rounded."""
    first = items[0]
    if is_dataclass(first) and not isinstance(first, type):
        return type(first)(*(_mean([getattr(item, field.name) for item in items]) for field in fields(first)))
    if isinstance(first, tuple):
        return tuple(map(_mean, zip(*items, strict=True)))
    if all(item == first for item in items):
        return first
    return round(np.mean(items)) if isinstance(first, int) else float(np.mean(items))
