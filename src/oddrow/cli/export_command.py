"""``oddrow export``: a saved forest as an ONNX file."""

from pathlib import Path
from typing import Annotated

from oddrow.cli.parameters import Json, ModelFile, option, takes
from oddrow.cli.terminal import print_json, say


@takes()
def export(
    model: ModelFile, onnx: Annotated[Path, option("OUT", "The ONNX file to write.")], as_json: Json = False
) -> None:
    """Write a saved forest as ONNX, to score rows without Python.

    The model must come from --method forest, robust or extended, on numbers, booleans and times alone.
    """
    from oddrow.workflows.exporting import save_onnx

    graph = save_onnx(model, onnx)
    if as_json:
        print_json(graph)
        return
    columns = ", ".join(graph["columns"])
    say(f"Input {graph['input']}: float64, with NaN for an empty cell and these columns in order: {columns}")
    for name, zone in graph["time_zones"].items():
        say(f"{name}: seconds since 1970-01-01 00:00 on the clock of {zone or 'its own cells'}")
    say(f"Output {graph['output']}: the model flags a row that scores {graph['threshold']} or more.")
