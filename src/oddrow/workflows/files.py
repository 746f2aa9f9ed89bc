"""The files that a workflow writes: refused early if they cannot be written, and then written whole."""

import itertools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from oddrow.errors import OddrowError
from oddrow.tables.write.atomic import check_output, replacing
from oddrow.tables.write.output import TABLE_ENDINGS, check_table_output
from oddrow.tables.write.review_workbook import check_review_output
from oddrow.workflows.observer import observer

STANDARD_STREAM = "-"
_FILES = ("out", "workbook", "report", "save", "onnx")


def check_outputs(inputs: Iterable[Any], outputs: Mapping[str, Any]) -> None:
    """Refuse an output that is an input or another output, or has no folder to go in. Inputs need not be paths."""
    each = (one for given in inputs for one in (given if isinstance(given, list | tuple) else [given]))
    read = [Path(one) for one in each if isinstance(one, str | Path)]
    files = {name: Path(outputs[name]) for name in _FILES if outputs.get(name) is not None}
    if "out" in files:
        check_table_output(outputs["out"])
        files = {name: path for name, path in files.items() if (name, str(path)) != ("out", STANDARD_STREAM)}
    for first, second in itertools.combinations(files.values(), 2):
        if first.resolve() == second.resolve():
            raise OddrowError(f"{first} is named for two outputs; give each its own file")
    for name, path in files.items():
        if str(path) == STANDARD_STREAM:
            raise OddrowError("only --out can write to standard output; give a file name in place of -")
        check_output(path, read)
        if name == "workbook":
            check_review_output(path)
        elif name != "out" and path.name.lower().endswith(TABLE_ENDINGS):
            raise OddrowError(f"{path} is named like a table, which --{name} does not write; for the rows, use --out")
    if (folder := outputs.get("plots")) is not None and Path(folder).is_file():
        raise OddrowError(f"--plots takes a folder, and {folder} is a file; name another")


def write_plots(pictures: Mapping[str, Any], outputs: Mapping[str, Any]) -> None:
    """Write each of the ``pictures`` (what an ``oddrow.plot`` function returned) under its name."""
    from oddrow.report.plots.style import render

    folder, image_format = Path(outputs["plots"]).expanduser(), outputs.get("plot_format", "png")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OddrowError(f"cannot make the folder {folder} for --plots ({error.strerror}); name another") from error
    names = [f"{name}.{image_format}" for name in pictures]
    for name, picture in zip(names, pictures.values(), strict=True):
        with replacing(folder / name) as temporary:
            temporary.write_bytes(render(picture, image_format))
    observer().wrote(", ".join(names) or "no pictures", folder)
