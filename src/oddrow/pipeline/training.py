"""Fits a detector to a table of any size: its roles, its model, its calibration and its cut."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oddrow.columns.census import Census
from oddrow.columns.labels import LOOKS_LIKE_LABEL, LabelColumn, likely_labels, read_labels
from oddrow.columns.layout import Layout, fit_layout
from oddrow.columns.profile import TRAINING_SAMPLE, fit_profile
from oddrow.columns.roles import fit_schema
from oddrow.detector.calibration import calibrate
from oddrow.detector.fitted import FittedDetector
from oddrow.detector.options import FitOptions
from oddrow.detector.result import Scan
from oddrow.detector.threshold import Cut
from oddrow.evaluation.thresholds import labelled_scores
from oddrow.methods.registry import METHODS
from oddrow.methods.taught.background import RawBackground, background_rows
from oddrow.pipeline.datasets import Dataset
from oddrow.pipeline.ranks import count_ranks, find_cut
from oddrow.pipeline.row_blocks import Block, Blocks
from oddrow.pipeline.scanning import Scans, score_blocks
from oddrow.tables.table import Table

_PROFILE_COPIES = 3  # of its sample, which must together fit where one sample may


@dataclass(frozen=True, eq=False)
class Training:
    """A table with its roles settled. Any number of methods can be fitted to it."""

    data: Dataset
    table: Table  # all of it if it is loaded, or else a sample
    census: Census
    layout: Layout
    values: np.ndarray  # of ``table``
    label: str | None
    known: np.ndarray | None
    is_widened: bool = False

    def widened(self, method: str) -> "Training":
        """With the further columns that a method derives from the table's cells, if it has any."""
        if self.is_widened or not (widen := METHODS[method].widen):
            return self
        layout, values = pkgutil.resolve_name(widen)(self.layout, self.table, self.values, self.census)
        return replace(self, layout=layout, values=values, is_widened=True)


def prepare(data: Dataset | Table, options: FitOptions) -> Training:
    """The first half of a fit, where mistakes in column names and labels come to light."""
    data = data if isinstance(data, Dataset) else Dataset(data)
    table, census = data.survey(options)
    named = options.label, options.entity, options.time
    label, entity, time = (None if name is None else table.find(name) for name in named)
    known = None if label is None else read_labels(table, label, options.positive)
    if known is not None and options.cut.tpr is not None and data.is_loaded:
        labelled_scores(known[known >= 0], known[known >= 0])  # refuses labels that are all of one kind
    # A model that saw the answers would rank by them, and find nothing in new rows, whose answers are not in yet.
    answers = likely_labels(table, [*filter(None, (label, entity, time)), *options.ignore, *options.roles])
    ignore, roles = [*options.ignore, *answers], dict(options.roles)
    schema, values = fit_schema(table, label=label, ignore=ignore, entity=entity, time=time, roles=roles, census=census)
    guessed = set(map(str.strip, answers))
    unused = (replace(one, why=LOOKS_LIKE_LABEL) if one.name.strip() in guessed else one for one in schema.unused)
    schema = replace(schema, unused=tuple(unused))
    return Training(data, table, census, *fit_layout(table, schema, values, entity, time), label, known)


def fit_detector(training: Training, options: FitOptions) -> Scans:
    """Fit the method, and score every row once. The result holds the detector, and gives the training rows' scans."""
    training, seed, settings = training.widened(options.method), int(options.seed), options.method_settings
    data, layout, n_rows = training.data, training.layout, training.census.n_rows
    labels = None if training.label is None else LabelColumn(training.label, options.positive)
    parsed = Blocks(Block(training.values, training.known)) if data.is_loaded else data.parsed(layout, labels, n_rows)
    rows = parsed.population(n_rows, len(layout.kinds), seed)
    fit = METHODS[options.method].fit(layout, rows, seed, **settings)
    is_scored = fit.scores is not None and data.is_loaded
    scored = Blocks(Block(fit.scores, training.known)) if is_scored else score_blocks(parsed, fit.model)
    ranks, request = count_ranks(scored), options.cut
    cut = find_cut(request, scored, ranks) if request.needs_ranks else request.fixed(Cut(fit.threshold, fit.rule))
    used = {**settings, **fit.picked}
    background = RawBackground(fit.layout or layout, fit.model, rows.sample(background_rows(rows.n_columns)))
    detector = FittedDetector(
        method=options.method,
        settings=tuple((name, _stored(value)) for name, value in used.items() if value not in (None, (), {})),
        seed=seed,
        label=training.label,
        positive=None if options.positive is None else str(options.positive),
        layout=fit.layout or layout,
        profile=fit_profile(rows.sample(min(TRAINING_SAMPLE, rows.largest_sample // _PROFILE_COPIES))),
        model=fit.model,
        calibration=calibrate(*ranks),
        cut=request.lasting(cut),
        options=options.to_json(),
        background=background,
    )
    return Scans(detector, data, labels, cut, parsed, scored, is_training=True)


def fit_and_scan(table: Table, options: FitOptions) -> Scan:
    """The whole route, for a loaded table."""
    return fit_detector(prepare(table, options), options).whole()


def _stored(setting: Any) -> Any:
    if isinstance(setting, Mapping):
        return tuple((str(name), float(number)) for name, number in setting.items())
    return setting.item() if isinstance(setting, np.generic) else setting
