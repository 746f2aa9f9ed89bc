"""Fits a detector on the driver, to a sample that the cluster draws."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from oddrow.api import Detector
from oddrow.columns.labels import read_labels
from oddrow.columns.layout import Layout, fit_layout
from oddrow.detector.fitted import FittedDetector
from oddrow.detector.threshold import CutRequest
from oddrow.errors import OddrowError
from oddrow.evaluation.thresholds import ONE_KIND_OF_LABEL, anomalies_for_tpr
from oddrow.pipeline.fit import Training, fit_prepared, prepare, scan_table
from oddrow.pipeline.sampling import training_rows
from oddrow.runtime.threads import limit_threads
from oddrow.spark.batches import Columns, by_position, map_batches, row_hash
from oddrow.spark.scoring import used_columns

_HASH, _COPIES, _SCORE = "hash", "copies", "score"
_CELL_BYTES = 24


def fit(frame: DataFrame, **options: Any) -> Detector:
    """Fit a detector to a uniform sample of a Spark frame.

    The sample, and so the model, depends on the rows and the seed alone, not on their order or partitions. The frame
    is read several times, so cache it if it is costly to compute or gives other rows each time.

    Parameters
    ----------
    frame : pyspark.sql.DataFrame
    **options
        Those of `oddrow.Detector`. ``top``, ``rate`` and ``tpr`` count in the whole frame.

    Returns
    -------
    oddrow.Detector
        An ordinary detector: pass it to `scan`, save it, or score local tables with it.

    Examples
    --------
    >>> frame = spark.range(1000).selectExpr("4 + id % 7 / 2 as amount")  # doctest: +SKIP
    >>> fit(frame, method="forest")  # doctest: +SKIP
    <oddrow.Detector forest, fitted on 1,000 rows>
    """
    asked = Detector(**options)
    renamed, columns = by_position(frame, asked.reading)
    hashed = renamed.select(*columns.names).withColumn(_HASH, row_hash(columns.names, int(asked.options.seed)))
    if not (n_rows := hashed.count()):
        raise OddrowError("the frame has no rows to learn from")
    sample = _sample(hashed, min(1, training_rows(_CELL_BYTES * len(columns.names)) / n_rows))
    # A column of arrays or structs is never read, so naming it in `ignore` leaves nothing to do.
    unread = set(frame.columns) - set(columns.names.values())
    settings = replace(asked.options, ignore=tuple(name for name in asked.options.ignore if name not in unread))
    request = settings.cut
    if request.threshold is None:  # the others count in the whole frame: a sample may hold none of its few anomalies
        settings = replace(settings, cut=CutRequest())
    with limit_threads(asked.n_jobs):
        table = columns.table(sample)
        # Telling a row counter from a measurement takes the size of the whole frame.
        table.row_numbers = np.linspace(0, n_rows - 1, len(sample)).astype(np.int64)
        training = prepare(table, settings)
        if len(sample) < n_rows and training.layout.history:
            training = _with_whole_histories(training, sample, hashed, columns)
        fitted = fit_prepared(training, settings).detector
    if request and not settings.cut:
        threshold = _whole_frame_threshold(hashed, columns, fitted, request, n_rows)
        fitted = replace(fitted, cut=request.lasting(request.cut_at(threshold)))
    detector = Detector.from_fitted(fitted)
    detector.reading, detector.n_jobs = asked.reading, asked.n_jobs
    return detector


def _sample(hashed: DataFrame, share: float) -> pa.Table:
    """Each row with chance ``share``, decided by its hash. Identical rows share one, so they are drawn as a group."""
    chance = functions.col(_HASH).bitwiseAND(2**52 - 1) / 2**52
    drawn = (
        hashed.groupBy(_HASH)
        .count()
        .select(_HASH, functions.floor(functions.col("count") * share + chance).alias(_COPIES))
        .where(functions.col(_COPIES) > 0)
    )
    rows = hashed.join(functions.broadcast(drawn), _HASH).dropDuplicates([_HASH]).toArrow().sort_by(_HASH)
    return rows.take(np.repeat(np.arange(len(rows)), rows[_COPIES].to_numpy()))


def _with_whole_histories(training: Training, sample: pa.Table, hashed: DataFrame, columns: Columns) -> Training:
    """Most of a sampled row's earlier rows were not sampled, so its history is worked out on the cluster."""
    layout, width = _planned(training.layout, sample, hashed, columns), len(training.layout.schema.columns)
    hashes = sample[_HASH]
    names = [f"d{index}" for index in range(width, len(layout.kinds))]
    session = hashed.sparkSession
    shared = session.sparkContext.broadcast(layout)
    derived = map_batches(
        hashed,
        columns,
        layout.history,
        lambda table: pl.DataFrame(shared.value.values(table)[:, width:], names, orient="row"),
        [types.StructField(name, types.DoubleType()) for name in names],
        kept=[_HASH],
    )
    wanted = session.createDataFrame(pa.table({_HASH: hashes.unique()}))
    found = derived.join(functions.broadcast(wanted), _HASH).groupBy(_HASH).min(*names).toArrow().sort_by(_HASH)
    rows = np.searchsorted(found[_HASH].to_numpy(), hashes.to_numpy())
    history = np.column_stack([cells.to_numpy() for cells in found.drop_columns(_HASH).columns])
    return replace(training, layout=layout, values=np.hstack([training.values[:, :width], history[rows]]))


def _planned(layout: Layout, sample: pa.Table, hashed: DataFrame, columns: Columns) -> Layout:
    """Choose the history's columns again, now with some whole entities: a sample seldom has two rows of one."""
    assert layout.history
    entity, time = layout.history.entity, layout.history.time
    (key,) = columns.only([entity]).names
    whole = hashed.dropna(subset=key).orderBy(functions.xxhash64(key), _HASH).limit(len(sample)).toArrow()
    others = sample.filter(~np.isin(sample[_HASH].to_numpy(), whole[_HASH].to_numpy()))
    table = columns.table(pa.concat_tables([whole, others.select(whole.column_names)], promote_options="default"))
    return fit_layout(table, layout.schema, layout.schema.values(table), entity, time)[0]


def _whole_frame_threshold(
    frame: DataFrame, columns: Columns, fitted: FittedDetector, request: CutRequest, n_rows: int
) -> float:
    """The score of the last row that ``top``, ``rate`` or ``tpr`` asks for. No other score comes to the driver."""
    label = columns.only([fitted.label] if request.tpr and fitted.label else [])
    model = frame.sparkSession.sparkContext.broadcast(fitted)
    scores = map_batches(
        frame,
        used_columns(columns, fitted),
        fitted.layout.history,
        lambda table: pl.DataFrame({_SCORE: scan_table(model.value, table).scores}),
        [types.StructField(_SCORE, types.DoubleType())],
        kept=list(label.names),
    )
    count = min(request.count(n_rows), n_rows)
    if request.tpr:
        is_anomaly, n_anomalies = _anomalies(frame, label, fitted.positive)
        scores, count = scores.where(is_anomaly), anomalies_for_tpr(n_anomalies, request.tpr)
    return float(scores.orderBy(functions.desc(_SCORE)).limit(count).agg(functions.min(_SCORE)).collect()[0][0])


def _anomalies(frame: DataFrame, label: Columns, positive: str | None) -> tuple[Column, int]:
    """The condition that labelled anomalies meet, and how many do. The driver reads each spelling of the label."""
    ((key, name),) = label.names.items()
    tally = frame.groupBy(key).count().toArrow()
    known = read_labels(label.table(tally), name, positive)
    if not ((known == 1).any() and (known == 0).any()):
        raise OddrowError(ONE_KIND_OF_LABEL)
    anomalies = tally.filter(known == 1)
    return functions.col(key).isin(anomalies[key].to_pylist()), sum(anomalies["count"].to_pylist())
