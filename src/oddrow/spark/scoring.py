"""Scores a Spark frame with a fitted model."""

from pyspark.sql import DataFrame, types

from oddrow.api import Detector
from oddrow.columns.layout import Layout
from oddrow.columns.results import RESULT_COLUMNS
from oddrow.pipeline.scanning import scan_table
from oddrow.spark.batches import Columns, by_position, map_batches, with_own_types
from oddrow.spark.packed import Shipped

_TYPES = {float: types.DoubleType(), bool: types.BooleanType(), str: types.StringType()}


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
    used = used_columns(columns, fitted.layout)
    model = Shipped(fitted)
    scored = map_batches(
        renamed,
        used,
        fitted.layout.history,
        lambda table: scan_table(model.value, table).added_columns(),
        [types.StructField(name, _TYPES[kind]) for name, kind in RESULT_COLUMNS.items()],
    )
    taken = {name.lower() for name in (*frame.columns, *RESULT_COLUMNS)}
    names = (_moved(name, taken) if name.lower() in RESULT_COLUMNS else name for name in frame.columns)
    return with_own_types(scored, frame).toDF(*names, *RESULT_COLUMNS)


def _moved(name: str, taken: set[str]) -> str:
    """Another name for an input column that Spark, which ignores case, would confuse with an added one."""
    return _moved(f"{name}_input", taken) if name.lower() in taken else name


def used_columns(columns: Columns, layout: Layout, *others: str) -> Columns:
    """The columns that the model reads. The rest pass through without being converted."""
    entity = [layout.history.entity] if layout.history else []
    keys = filter(columns.blank_table().origin.match, layout.key_names)  # the layout says which it can do without
    return columns.only([*layout.schema.inputs, *keys, *entity, *others])
