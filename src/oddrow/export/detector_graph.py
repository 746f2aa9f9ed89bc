"""A detector as an ONNX graph: its inputs become the matrix of values, which its model then scores."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oddrow.columns.column import UNSEEN
from oddrow.detector.fitted import FittedDetector
from oddrow.errors import OddrowError
from oddrow.export.forests import forest_model_score
from oddrow.export.inputs import Input, named_inputs
from oddrow.export.matching import text_values
from oddrow.export.onnx_graph import MATRIX, End, Graph
from oddrow.export.shape_patterns import shape_values
from oddrow.export.tracing import traced
from oddrow.export.vocabulary import Shapes, Vocabulary, vocabulary
from oddrow.methods.auto.model import AutoModel
from oddrow.methods.classic.models import ForestModel
from oddrow.methods.model import Model
from oddrow.methods.taught.model import TaughtModel
from oddrow.tables.cells.times import DAY
from oddrow.tables.cells.zones import offsets
from oddrow.tables.table import Table

_ZONE_DAYS = -25_567, 47_482  # from 1900 to 2100, the years for which a zone's changes are followed


def named_graph(detector: FittedDetector, tables: Callable[[], Iterator[Table]]) -> Any:
    """An ``onnx.ModelProto`` with one input for each column. ``tables`` hold what the model has only hashed."""
    if not isinstance(_untaught(detector.model), AutoModel | ForestModel):
        raise OddrowError(
            f"this model's method is {detector.method}, which has no ONNX graph; fit one with the default method, or "
            "with --method forest, robust or extended"
        )
    graph, inputs = Graph(), named_inputs(detector)
    words = vocabulary(detector, tables)
    values = graph.stack(_columns(graph, detector, inputs, words))
    is_infinite, is_text = graph.add("IsInf", values), np.isin(np.arange(detector.model.n_columns), list(words))
    score = _score(graph, detector.model, graph.add("Where", is_infinite, math.nan, values))
    if (threshold := detector.cut.threshold) < math.inf:  # as for a cell that oddrow could not read
        score = graph.add("Where", graph.any_in_row(is_infinite), graph.add("Max", score, float(threshold)), score)
    ends = [End(one.name, str if one.type == "string" else np.float64, ["rows"], one.about) for one in inputs]
    metadata = {"columns": [one.name for one in inputs], "threshold": threshold}
    return graph.model(ends, score, graph.any_in_row(graph.add("And", is_infinite, is_text)), metadata)


def fits_one_matrix(detector: FittedDetector) -> bool:
    """Whether it is a forest on columns that a matrix of floats can hold."""
    is_plain = not any(column.role == "category" or column.offset for column in detector.schema.columns)
    return is_plain and isinstance(detector.model, ForestModel) and not detector.layout.history


def matrix_graph(detector: FittedDetector) -> Any:
    """The graph for such a forest, with one input. Its times are those of each column's own clock."""
    graph, inputs = Graph(), named_inputs(detector)
    values = graph.add("Gather", MATRIX, np.argsort([one.place for one in inputs]), axis=1)
    return graph.model(
        [End(MATRIX, np.float64, ["rows", len(inputs)])],
        _score(graph, detector.model, values),
        graph.any_in_row(graph.add("IsInf", MATRIX)),
        {"columns": [one.name for one in inputs], "threshold": detector.cut.threshold},
    )


def _untaught(model: Model) -> Model:
    return model.untaught if isinstance(model, TaughtModel) else model


def _score(graph: Graph, model: Any, values: str) -> str:
    if isinstance(model, ForestModel):
        return forest_model_score(graph, model, values)
    untaught, width = _untaught(model), model.n_columns
    if not isinstance(untaught, ForestModel):
        return traced(graph, model.reference, values, width)
    found = forest_model_score(graph, untaught, graph.add("Slice", values, [0], [untaught.n_columns], [1]))
    both = graph.add("Concat", values, graph.add("Unsqueeze", found, [1]), axis=1)
    return traced(graph, lambda xp, rows: model.reference(xp, rows[:, :width], rows[:, width:]), both, width + 1)


def _columns(graph: Graph, detector: FittedDetector, inputs: list[Input], words: Vocabulary) -> list[str]:
    """Each column of the values, in their order."""
    layout, schema = detector.layout, detector.schema
    columns = {one.place: one.name for one in inputs if one.place >= 0}
    for place, column in enumerate(schema.columns):
        if column.zone:
            columns[place] = _on_clock(graph, columns[place], column.zone)
    names = columns | {place: key.name for place, key in enumerate(layout.keys, layout.first_key)}
    if listed := {place: (names[place], one.spellings) for place, one in words.items() if not isinstance(one, Shapes)}:
        matrix = text_values(graph, list(listed.values()))
        columns |= {place: graph.add("Gather", matrix, own, axis=1) for own, place in enumerate(listed)}
    for place, key in enumerate(layout.keys, layout.first_key):
        if not key.is_needed:
            columns[place] = graph.add("Mul", columns[0], math.nan)
        elif isinstance(own := words[place], Shapes):
            columns[place] = shape_values(graph, key.name, key, own.outlines)
            if len(key.by_code):  # a known category has the shape that it had in training, however it is spelled
                codes = columns[schema.index(key.name)]
                is_known = graph.add("Less", graph.add("Abs", codes), float(len(key.by_code) + 1))
                places = graph.cast(graph.add("Where", is_known, codes, -1.0), np.int64)
                trained = graph.add("Gather", np.append(key.by_code, math.nan), places)
                columns[place] = graph.add("Where", graph.add("Equal", codes, UNSEEN), columns[place], trained)
    return [columns[place] for place in range(len(columns))]


def _on_clock(graph: Graph, seconds: str, zone: str) -> str:
    """What the zone's clocks show at each moment."""
    days = np.arange(*_ZONE_DAYS, dtype=np.float64) * DAY
    shifts = np.broadcast_to(offsets(days, zone), days.shape)
    if not len(changes := np.flatnonzero(np.diff(shifts))):
        return graph.add("Add", seconds, float(shifts[0]))
    before, after = days[changes], days[changes + 1]
    while (after - before > 1).any():
        middle = np.floor((before + after) / 2)
        has_changed = offsets(middle, zone) != shifts[changes]
        before, after = np.where(has_changed, before, middle), np.where(has_changed, middle, after)
    periods = graph.searchsorted(np.nextafter(after, -np.inf), seconds)
    return graph.add("Add", seconds, graph.add("Gather", shifts[np.append(0, changes + 1)], periods))
