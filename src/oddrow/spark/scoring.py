"""Scores a Spark frame with a broadcast model."""

from pyspark.sql import DataFrame, types

from oddrow.api import Detector
from oddrow.detector.fitted import FittedDetector
from oddrow.pipeline.fit import scan_table
from oddrow.spark.batches import Columns, by_position, map_batches

_ADDED = {
    "anomaly_score": types.DoubleType(),
    "anomaly_p": types.DoubleType(),
    "is_anomaly": types.BooleanType(),
    "top_column": types.StringType(),
    "reason": types.StringType(),
}


def scan(frame: DataFrame, detector: Detector) -> DataFrame:
    """Score, flag and explain every row of a Spark frame. Nothing runs until the result is used.

    Parameters
    ----------
    frame : pyspark.sql.DataFrame
    detector : oddrow.Detector
        Fitted by `fit`, fitted on one machine, or loaded from a file. Its threshold decides what is flagged.

    Returns
    -------
    pyspark.sql.DataFrame
        The frame's columns, plus ``anomaly_score``, ``anomaly_p``, ``is_anomaly``, ``top_column`` and ``reason``,
        with the values that ``detector.scan`` gives. A detector with an entity's history shuffles the rows.

    Examples
    --------
    >>> detector = Detector().fit([{"amount": 4 + row % 7 / 2} for row in range(200)])
    >>> frame = spark.createDataFrame([(5.0,), (900.0,)], "amount double")  # doctest: +SKIP
    >>> [row.is_anomaly for row in scan(frame, detector).collect()]  # doctest: +SKIP
    [False, True]
    """
    fitted = detector.fitted_
    renamed, columns = by_position(frame, detector.reading)
    used = used_columns(columns, fitted)
    # A worker unpickles a broadcast when it is first read, and keeps it for its later tasks.
    model = frame.sparkSession.sparkContext.broadcast(fitted)
    scored = map_batches(
        renamed,
        used,
        fitted.layout.history,
        lambda table: scan_table(model.value, table).added_columns().select(*_ADDED),
        [types.StructField(name, kind) for name, kind in _ADDED.items()],
    )
    taken = {name.lower() for name in (*frame.columns, *_ADDED)}
    return scored.toDF(*(_moved(name, taken) if name.lower() in _ADDED else name for name in frame.columns), *_ADDED)


def _moved(name: str, taken: set[str]) -> str:
    """Another name for an input column that Spark, which ignores case, would confuse with an added one."""
    return _moved(f"{name}_input", taken) if name.lower() in taken else name


def used_columns(columns: Columns, fitted: FittedDetector) -> Columns:
    """The columns that the model reads. The rest pass through without being converted."""
    history = fitted.layout.history
    return columns.only([*fitted.schema.names, *([history.entity] if history else [])])
