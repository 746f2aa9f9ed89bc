"""``oddrow export``: a saved forest as an ONNX file."""

from pathlib import Path
from typing import Annotated

from oddrow.cli.options import Json, ModelFile, option
from oddrow.cli.outputs import check_outputs
from oddrow.cli.terminal import note, print_json, say


def export(
    model: ModelFile, *, onnx: Annotated[Path, option("OUT", "The ONNX file to write.")], as_json: Json = False
) -> None:
    """Write a saved forest as ONNX, to score rows without Python.

    The model must come from --method forest, robust or extended, on numbers, booleans and times alone.
    """
    from oddrow.detector.storage.model_file import load_model
    from oddrow.export.detector_graph import detector_to_onnx, input_columns
    from oddrow.export.onnx_graph import INPUT, OUTPUT
    from oddrow.tables.write.atomic import replacing

    check_outputs([model], [onnx])
    detector = load_model(model)
    graph = detector_to_onnx(detector)
    with replacing(onnx, [model]) as temporary:
        temporary.write_bytes(graph.SerializeToString())
    note(f"Wrote the graph to {onnx}")
    columns, threshold = input_columns(detector), detector.cut.threshold
    if as_json:
        print_json({"file": onnx, "input": INPUT, "columns": columns, "output": OUTPUT, "threshold": threshold})
    else:
        say(f"Input {INPUT}: float64, with NaN for an empty cell and these columns in order: {', '.join(columns)}")
        for column in detector.schema.columns:
            if column.role == "time":
                say(f"{column.name}: seconds since 1970-01-01 00:00 on the clock of {column.zone or 'its own cells'}")
        say(f"Output {OUTPUT}: the model flags a row that scores {threshold} or more.")
