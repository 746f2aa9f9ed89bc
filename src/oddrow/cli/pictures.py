"""The options with which every command writes its pictures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from oddrow.cli import terminal
from oddrow.errors import OddrowError

Plots = Annotated[
    Path | None, typer.Option("--plots", metavar="FOLDER", file_okay=False, help="Write the pictures into this folder.")
]
PlotFormat = Annotated[Literal["png", "svg"], typer.Option("--plot-format", help="The pictures' file format.")]
Projection = Annotated[
    Literal["pca", "modulo"], typer.Option("--projection", help="How the scatter plot flattens the columns to two.")
]


def write_plots(pictures: Mapping[str, Any], folder: Path, image_format: str) -> None:
    """Write each of the ``pictures`` (what an ``oddrow.plot`` function returned) under its name."""
    from oddrow.report.plots.style import render
    from oddrow.tables.write.atomic import replacing

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OddrowError(f"cannot make the folder {folder} for --plots ({error.strerror}); name another") from error
    names = [f"{name}.{image_format}" for name in pictures]
    for name, picture in zip(names, pictures.values(), strict=True):
        with replacing(folder / name) as temporary:
            temporary.write_bytes(render(picture, image_format))
    terminal.note(f"Wrote {', '.join(names) or 'no pictures'} to {folder}")
