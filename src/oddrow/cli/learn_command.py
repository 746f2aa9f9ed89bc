"""``oddrow learn``: a saved model and reviewed rows in, a better model out."""

from pathlib import Path
from typing import Annotated, Any

import typer

from oddrow.cli.parameters import Json, ModelFile, option, takes
from oddrow.cli.terminal import print_json, say
from oddrow.detector.keywords import Reading

_REVIEWED = "Workbooks from --workbook, or any tables with a column of verdicts. A later verdict replaces an earlier."


@takes(Reading)
def learn(
    model: ModelFile,
    reviewed: Annotated[list[str], typer.Argument(metavar="REVIEWED...", help=_REVIEWED)],
    save: Annotated[Path, option("NEW_MODEL", "Write the taught model, for `oddrow score`.")],
    verdict: Annotated[str, option("COLUMN", "The column of verdicts. Default: verdict.")] = "verdict",
    history: Annotated[str | None, option("FILE", "Earlier rows, for a model fitted with --entity and --time.")] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Teach a model your verdicts, and say whether they helped.

    A verdict is confirmed or 1, or else fine or 0. Rows marked unsure, or not at all, are passed over.
    """
    from oddrow.workflows.teaching import learn_files

    learning = learn_files(model, reviewed, save, verdict, history, **options)
    if as_json:
        print_json(learning.to_dict())
        return
    for line in str(learning).splitlines():
        say(line)
