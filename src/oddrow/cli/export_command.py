"""``oddrow export``: a saved model as an ONNX file."""

from pathlib import Path
from typing import Annotated, Any

from oddrow.cli.parameters import Json, ModelFile, option, takes
from oddrow.cli.terminal import print_json, say
from oddrow.detector.keywords import Reading

_TABLE = "The training table, or reviewed rows: where to find the categories that the model has only as hashes."


@takes(Reading)
def export(
    model: ModelFile,
    onnx: Annotated[Path, option("OUT", "The ONNX file to write.")],
    table: Annotated[list[str] | None, option("FILE", f"{_TABLE} Repeat it for several.")] = None,
    by_name: Annotated[
        bool, option("", "One input for each column, even for a forest on numbers.", "--by-name")
    ] = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Write a saved model as ONNX, to score rows without Python.

    The model must have the default method or a forest.
    """
    from oddrow.workflows.exporting import save_onnx

    graph = save_onnx(model, onnx, *(table or ()), by_name=by_name, **options)
    if as_json:
        print_json(graph)
        return
    if "input" in graph:
        columns = ", ".join(graph["columns"])
        say(f"Input {graph['input']}: float64, with NaN for an empty cell and these columns in order: {columns}")
        for name, zone in graph["time_zones"].items():
            say(f"{name}: seconds since 1970-01-01 00:00 on the clock of {zone or 'its own cells'}")
    else:
        say('Inputs, each with one entry a row. An empty cell is NaN, or "" in a string.')
        for one in graph["inputs"]:
            say(f"  {one['name']}: {one['type']}, {one['about']}")
    say(f"Output {graph['output']}: the model flags a row that scores {graph['threshold']} or more.")
    if any(one["type"] == "string" for one in graph.get("inputs", ())):
        say("Unlike the model file, the graph holds the text of the categories and keys that it knows.")
