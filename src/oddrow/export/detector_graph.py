"""A saved detector as an ONNX graph, where all that it does to a row can be done to a row of numbers."""

import shlex
from typing import Any

import numpy as np

from oddrow.detector.fitted import FittedDetector
from oddrow.errors import OddrowError
from oddrow.export.onnx_graph import INPUT, Graph
from oddrow.methods.classic.encoder import Encoder
from oddrow.methods.classic.models import ForestModel
from oddrow.tables.cells.times import DAY, weekday

_MOST_NAMED = 5


def input_columns(detector: FittedDetector) -> list[str]:
    """The graph's input: the columns that the model uses, in the order of the training table."""
    used = set(detector.schema.names)
    return [name for name, _, _ in detector.schema.summary() if name in used]


def detector_to_onnx(detector: FittedDetector) -> Any:
    """An ``onnx.ModelProto`` that scores rows as the detector does."""
    model, names, graph = _exportable(detector), input_columns(detector), Graph()
    encoder, places = model.encoder, {name: place for place, name in enumerate(names)}
    values = graph.add("Gather", INPUT, [places[name] for name in detector.schema.names], axis=1)
    features = graph.add("Gather", values, encoder.sources, axis=1)
    if encoder.is_time.any():
        features = _with_parts_of_times(graph, features, encoder)
    score = graph.score(model.forest, graph.add("Where", graph.add("IsNaN", features), encoder.fills, features))

    first_empty = graph.add("And", graph.add("IsNaN", values), ~encoder.was_empty)
    differs = graph.add("Greater", graph.add("Abs", graph.add("Sub", values, encoder.lows)), 0.0)
    has_changed = graph.add("And", differs, (encoder.lows == encoder.highs) & ~encoder.is_time)
    is_novel = graph.any_in_row(graph.add("Or", first_empty, has_changed))
    score = graph.add("Where", is_novel, graph.add("Max", score, np.float64(model.novelty_score)), score)
    return graph.model(score, len(names), {"columns": names, "threshold": detector.cut.threshold})


def _with_parts_of_times(graph: Graph, cells: str, encoder: Encoder) -> str:
    """``cells`` with each time replaced by the part of it that the encoder gives that feature."""

    def remainder(operand: str, period: float) -> str:  # Mod would take the sign of a time before 1970
        return graph.add(
            "Sub", operand, graph.add("Mul", graph.add("Floor", graph.add("Div", operand, period)), period)
        )

    days = graph.add("Floor", graph.add("Div", cells, float(DAY)))
    clipped = cells
    for passes, limits in ("Less", encoder.lows[encoder.sources]), ("Greater", encoder.highs[encoder.sources]):
        clipped = graph.add("Where", graph.add(passes, cells, limits), limits, clipped)
    parts = {
        "value": clipped,
        "hour": graph.add("Div", remainder(cells, float(DAY)), 3600.0),
        "weekday": remainder(graph.add("Add", days, weekday(np.zeros(1))), 7.0),
    }
    for part, derived in parts.items():
        cells = graph.add("Where", encoder.is_time[encoder.sources] & (np.array(encoder.parts) == part), derived, cells)
    return cells


def _exportable(detector: FittedDetector) -> ForestModel:
    if not isinstance(detector.model, ForestModel):
        raise OddrowError(
            f"only forests can be exported to ONNX, and this model's method is {detector.method}; "
            "fit one with --method forest, robust or extended"
        )
    if history := detector.layout.history:
        raise OddrowError(
            f"this model compares a row with earlier rows of the same {history.entity!r}, which an ONNX graph never "
            "sees; fit one without --entity"
        )
    if others := [column for column in detector.schema.columns if column.role == "category" or column.offset]:
        kinds = {"categories" if column.role == "category" else "integers past 2**53" for column in others}
        remedy = " ".join(f"--ignore {shlex.quote(column.name)}" for column in others[:_MOST_NAMED])
        more = f" and {len(others) - _MOST_NAMED:,} more" if len(others) > _MOST_NAMED else ""
        raise OddrowError(
            f"the graph's input is float64, which cannot hold this model's {' or '.join(sorted(kinds))}; "
            f"fit one with {remedy}{more}"
        )
    return detector.model
