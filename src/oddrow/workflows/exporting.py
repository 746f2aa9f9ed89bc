"""``oddrow export``: a model as an ONNX file."""

from typing import Any

from oddrow.api import Detector, load
from oddrow.detector.keywords import File
from oddrow.export.detector_graph import detector_to_onnx, input_columns
from oddrow.export.onnx_graph import INPUT, OUTPUT
from oddrow.tables.write.atomic import replacing
from oddrow.workflows.files import check_outputs
from oddrow.workflows.observer import observer


def save_onnx(model: Detector | File, path: File) -> dict[str, Any]:
    """Do what ``oddrow export`` does: write a model's graph. Returns its input, columns, output and threshold."""
    check_outputs([model], {"onnx": path})
    fitted = (model if isinstance(model, Detector) else load(model)).fitted_
    graph = detector_to_onnx(fitted)
    with replacing(path) as temporary:
        temporary.write_bytes(graph.SerializeToString())
    observer().wrote("the graph", path)
    zones = {column.name: column.zone for column in fitted.schema.columns if column.role == "time"}
    names = {"file": str(path), "input": INPUT, "columns": input_columns(fitted), "output": OUTPUT}
    return {**names, "threshold": fitted.cut.threshold, "time_zones": zones}
