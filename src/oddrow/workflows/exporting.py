"""``oddrow export``: a model as an ONNX file."""

import copy
from dataclasses import replace
from typing import Any, Unpack

from oddrow.api import Detector, load
from oddrow.detector.keywords import File, Reading, checked
from oddrow.export.conversion import to_onnx
from oddrow.export.detector_graph import fits_one_matrix, matrix_graph
from oddrow.export.inputs import named_inputs
from oddrow.export.onnx_graph import MATRIX, OUTPUT
from oddrow.tables.write.atomic import replacing
from oddrow.workflows.files import check_outputs
from oddrow.workflows.observer import observer


def save_onnx(
    model: Detector | File, path: File, *tables: Any, by_name: bool = False, **reading: Unpack[Reading]
) -> dict[str, Any]:
    """Do what ``oddrow export`` does: write a model's graph. Returns its inputs, output and threshold.

    ``tables`` are as for `to_onnx`. A forest without categories takes one matrix, unless ``by_name`` is set.
    """
    check_outputs([model, *tables], {"onnx": path})
    detector = copy.copy(model) if isinstance(model, Detector) else load(model)
    detector.options = replace(detector.options, reading=replace(detector.reading, **checked(reading, Reading)))
    fitted = detector.fitted_
    is_matrix, inputs = fits_one_matrix(fitted) and not by_name, named_inputs(fitted)
    graph = matrix_graph(fitted) if is_matrix else to_onnx(detector, *tables)
    with replacing(path) as temporary:
        temporary.write_bytes(graph.SerializeToString())
    observer().wrote("the graph", path)
    found = {"file": str(path), "columns": [one.name for one in inputs], "output": OUTPUT}
    if is_matrix:
        zones = {column.name: column.zone for column in fitted.schema.columns if column.role == "time"}
        return {**found, "threshold": fitted.cut.threshold, "input": MATRIX, "time_zones": zones}
    described = [{"name": one.name, "type": one.type, "about": one.about} for one in inputs]
    return {**found, "threshold": fitted.cut.threshold, "inputs": described}
