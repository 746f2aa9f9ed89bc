"""Fits a detector to a Spark frame: the pipeline's own steps, with each pass over the rows made on the cluster."""

import contextlib
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyspark import StorageLevel
from pyspark.sql import DataFrame, functions

from oddrow.api import Detector
from oddrow.columns.census import BatchCensus, Census
from oddrow.columns.labels import LabelColumn
from oddrow.columns.layout import Layout
from oddrow.columns.population import Tally, rows_that_fit
from oddrow.detector.keywords import Options
from oddrow.detector.options import FitOptions
from oddrow.errors import OddrowError
from oddrow.pipeline.datasets import Dataset
from oddrow.pipeline.row_blocks import Block, Blocks, ManyBlocks
from oddrow.pipeline.training import fit_detector, prepare
from oddrow.runtime.threads import limit_threads
from oddrow.spark.batches import Columns, by_position, row_hash
from oddrow.spark.packed import Packed
from oddrow.spark.scoring import used_columns
from oddrow.tables.table import Table

_CELL_BYTES = 24
_ROWS_A_MERGER, _MOST_MERGERS = 10**7, 8  # each sends the driver a tally of up to about 100 MB


def fit(frame: DataFrame, **options: Unpack[Options]) -> Detector:
    """Fit a detector to a Spark frame. It is the one that the same rows give on one machine.

    The frame is read several times, so cache it if it is costly to compute or gives other rows each time.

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
    rows = renamed.select(*columns.names)
    if not (n_rows := rows.count()):
        raise OddrowError("the frame has no rows to learn from")
    # A column of arrays or structs is never read, so naming it in `ignore` leaves nothing to do.
    unread = set(frame.columns) - set(columns.names.values())
    chosen = replace(asked.options, ignore=tuple(name for name in asked.options.ignore if name not in unread))
    with limit_threads(asked.n_jobs), contextlib.ExitStack() as kept:
        is_small = n_rows <= _most_collected(columns)
        data = Dataset(columns.table(rows.toArrow())) if is_small else _SparkFrame(rows, columns, n_rows, kept)
        detector = Detector.from_fitted(fit_detector(prepare(data, chosen), chosen).detector)
    detector.n_jobs = asked.n_jobs
    return detector


def _most_collected(columns: Columns) -> int:
    return rows_that_fit(_CELL_BYTES * len(columns.names))


class _SparkFrame(Dataset):
    """A frame of which only a sample fits on the driver."""

    is_loaded = False

    def __init__(self, frame: DataFrame, columns: Columns, n_rows: int, kept: contextlib.ExitStack) -> None:
        self._frame, self._columns, self._kept = frame, columns, kept
        self._share = _most_collected(columns) / n_rows
        self._n_mergers = min(math.ceil(n_rows / _ROWS_A_MERGER), _MOST_MERGERS)

    def survey(self, options: FitOptions) -> tuple[Table, Census]:
        frame, columns, named = self._frame, self._columns, tuple(options.roles)
        counted = Packed.of(frame, columns, None, lambda batch: BatchCensus(named).add(batch))
        census = counted.reduce(lambda own: own, BatchCensus.merge, self._n_mergers)
        sample = frame.sample(fraction=self._share, seed=options.seed).toArrow()
        if options.entity is not None:  # history's columns are chosen on whole entities, which a sample seldom holds
            (key,) = columns.only([options.entity]).names
            in_order = frame.dropna(subset=key).orderBy(functions.xxhash64(key), row_hash(columns.names, 0))
            whole = in_order.limit(len(sample)).toArrow()
            others = sample.filter(compute.invert(compute.is_in(sample[key], whole[key].combine_chunks())))
            sample = pa.concat_tables([whole, others], promote_options="default")
        table = columns.batch(sample)
        table.row_numbers = np.linspace(0, census.n_rows - 1, len(sample)).astype(np.int64)
        return table, census

    def parsed(self, layout: Layout, labels: LabelColumn | None, n_rows: int = 0) -> Blocks:
        columns = used_columns(self._columns, layout, *([labels.name] if labels else []))
        blocks = Packed.of(
            self._frame,
            columns,
            layout.history,
            lambda batch: Block(layout.values(batch), labels.read(batch) if labels else None),
        )
        return _SparkBlocks(blocks, self._n_mergers, self._kept)


class _SparkBlocks(ManyBlocks):
    """Blocks on the executors' disks, until the fit is over."""

    def __init__(self, blocks: Packed, n_mergers: int, kept: contextlib.ExitStack) -> None:
        self._blocks, self._n_mergers, self._kept = (
            Packed(blocks.frame.persist(StorageLevel.DISK_ONLY)),
            n_mergers,
            kept,
        )
        kept.callback(self._blocks.frame.unpersist)

    def map(self, change: Callable[[Block], Block]) -> Blocks:
        return _SparkBlocks(self._blocks.map(change), self._n_mergers, self._kept)

    def fold(self, tally: Callable[[Block], Tally], merge: Callable[[Tally, Tally], Tally]) -> Tally:
        return self._blocks.reduce(tally, merge, self._n_mergers)

    def regroup(self, split: Callable[[Block], Iterable[tuple[int, Any]]], finish: Callable[[Any], Any]) -> list[Any]:
        return self._blocks.regroup(split, finish)
