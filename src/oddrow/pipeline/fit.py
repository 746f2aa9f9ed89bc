"""Fits a detector to a table, and scans tables with one."""

from dataclasses import dataclass, replace

import numpy as np

from oddrow.columns.labels import LOOKS_LIKE_LABEL, likely_labels, read_labels
from oddrow.columns.layout import Layout, fit_layout
from oddrow.columns.profile import fit_profile
from oddrow.columns.roles import fit_schema
from oddrow.detector.calibration import calibrate
from oddrow.detector.fitted import FittedDetector
from oddrow.detector.options import FitOptions
from oddrow.detector.result import Scan
from oddrow.detector.threshold import CutRequest
from oddrow.evaluation.thresholds import labelled_scores
from oddrow.methods.registry import METHODS
from oddrow.tables.table import Table


@dataclass(frozen=True, eq=False)
class Training:
    """A table with its roles settled and its cells parsed. Any number of methods can be fitted to it."""

    table: Table
    layout: Layout
    values: np.ndarray
    label: str | None
    known: np.ndarray | None


def prepare(table: Table, options: FitOptions) -> Training:
    """The quick first half of a fit, where mistakes in column names and labels come to light."""
    named = options.label, options.entity, options.time
    label, entity, time = (None if name is None else table.find(name) for name in named)
    known = None if label is None else read_labels(table, label, options.positive)
    if known is not None and options.cut.tpr is not None:
        labelled_scores(known[known >= 0], known[known >= 0])  # refuses labels that are all of one kind
    # A model that saw the answers would rank by them, and find nothing in new rows, whose answers are not in yet.
    answers = likely_labels(table, [*filter(None, (label, entity, time)), *options.ignore, *options.roles])
    schema, values = fit_schema(
        table, label=label, ignore=[*options.ignore, *answers], entity=entity, time=time, roles=dict(options.roles)
    )
    guessed = set(map(str.strip, answers))
    unused = (replace(one, why=LOOKS_LIKE_LABEL) if one.name.strip() in guessed else one for one in schema.unused)
    schema = replace(schema, unused=tuple(unused))
    return Training(table, *fit_layout(table, schema, values, entity, time), label, known)


def fit_prepared(training: Training, options: FitOptions) -> Scan:
    """Fit the method and scan the training rows, scoring them once."""
    layout, values, seed, settings = training.layout, training.values, int(options.seed), options.method_settings
    fit = METHODS[options.method].fit(layout, values, seed, **settings)
    cut = options.cut.resolve(fit.scores, training.known) if options.cut else fit.cut
    detector = FittedDetector(
        method=options.method,
        settings=tuple({**settings, **fit.picked}.items()),
        seed=seed,
        label=training.label,
        positive=None if options.positive is None else str(options.positive),
        layout=layout,
        profile=fit_profile(values),
        model=fit.model,
        calibration=calibrate(fit.scores),
        cut=options.cut.lasting(cut),
    )
    return Scan(detector, training.table, values, fit.scores, cut, training.known, is_training=True)


def fit_and_scan(table: Table, options: FitOptions) -> Scan:
    return fit_prepared(prepare(table, options), options)


def scan_table(
    detector: FittedDetector,
    table: Table,
    history: Table | None = None,
    cut: CutRequest | None = None,
    known: np.ndarray | None = None,
) -> Scan:
    """Score a table as new rows, under the detector's own cut unless another is requested."""
    if cut and cut.tpr and known is None and detector.label is not None:
        known = read_labels(table, detector.label, detector.positive)
    values = detector.layout.values(table, history)
    scan = Scan(detector, table, values, detector.model.score(values), detector.cut, known, is_training=False)
    return scan.with_cut(cut) if cut else scan
