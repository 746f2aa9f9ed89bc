"""``to_onnx`` and ``onnx_inputs``: a model as a graph, and a table as what that graph takes."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.export.forests import forest_score
from oddrow.export.onnx_graph import MATRIX, End, Graph
from oddrow.forest.model import Forest


def to_onnx(model: Any, *tables: Any) -> Any:
    """A fitted model as an ONNX graph, which scores rows without Python.

    Parameters
    ----------
    model : Detector, OutlierDetector or IsolationForest
        A detector may have the default method or a forest, and may have been taught verdicts.
    *tables : table
        Where to find the text of the categories and keys that a loaded detector has only as hashes: its training
        table, and any rows that it was taught.

    Returns
    -------
    onnx.ModelProto
        Its output "anomaly_score" is float64 of shape (rows,). A detector's graph has one input of that shape for each
        column that it uses, under the column's name; `onnx_inputs` makes them. An ``IsolationForest`` has the one input
        "X", float64 of shape (rows, columns).

    Examples
    --------
    >>> import oddrow
    >>> rows = [{"shop": ["bakery", "kiosk"][row % 2], "amount": 4 + row % 7 / 2} for row in range(200)]
    >>> [one.name for one in to_onnx(oddrow.Detector("forest").fit(rows)).graph.input]
    ['shop', 'amount']
    """
    if isinstance(forest := getattr(model, "forest_", None), Forest):
        graph, rows = Graph(), End(MATRIX, np.float64, ["rows", forest.n_columns])
        metadata = {"columns": list(model.feature_names_in_)} if hasattr(model, "feature_names_in_") else {}
        score = forest_score(graph, forest, MATRIX)
        return graph.model([rows], score, graph.any_in_row(graph.add("IsInf", MATRIX)), metadata)
    from oddrow.export.detector_graph import named_graph

    detector = _detector(model, "to_onnx takes a fitted oddrow.Detector, OutlierDetector or IsolationForest")
    return named_graph(detector.fitted_, lambda: _batches(detector, tables))


def onnx_inputs(model: Any, table: Any, *, history: Any = None) -> dict[str, np.ndarray]:
    """The arrays that a detector's graph takes for a table, by name. They include the features of each entity's past.

    ``history`` holds earlier rows of the same entities, as for ``Detector.scan``.

    Examples
    --------
    >>> import oddrow
    >>> rows = [{"shop": ["bakery", "kiosk"][row % 2], "amount": 4 + row % 7 / 2} for row in range(200)]
    >>> onnx_inputs(oddrow.Detector().fit(rows), {"shop": None, "amount": "$1,200.50"})
    {'shop': array([''], dtype=object), 'amount': array([1200.5])}
    """
    from oddrow.export.inputs import input_arrays
    from oddrow.pipeline.datasets import loaded

    detector = _detector(model, "onnx_inputs takes a fitted oddrow.Detector or OutlierDetector")
    rows = loaded(table, detector.reading)
    if isinstance(table, dict) and rows.n_rows == 1:
        detector._require_history(history)
    return input_arrays(detector.fitted_, rows, detector._earlier(history))


def _detector(model: Any, wanted: str) -> Any:
    from oddrow.api import Detector

    if not isinstance(detector := getattr(model, "detector_", model), Detector):
        kind = type(model)
        raise OddrowError(f"{wanted}, and this {kind.__module__.partition('.')[0]} {kind.__name__} is not one")
    return detector


def _batches(detector: Any, tables: Sequence[Any]) -> Iterator[Any]:
    """The user's tables, then what a detector in memory kept of its own, then the files that it read."""
    from oddrow.pipeline.datasets import opened
    from oddrow.tables.table import Table

    def of(table: Any) -> Iterator[Table]:
        source = opened(table, detector.reading)
        return iter([source]) if isinstance(source, Table) else source.batches()

    for table in (*tables, *detector._key_cells.frames):
        yield from of(table)
    for path in detector._inputs:
        with contextlib.suppress(OddrowError, OSError):  # it may have gone; the error then says what is lacking
            yield from of(path)
