"""``oddrow scan`` and ``oddrow score``: fit to a table and score it, or score one with a saved model."""

import os
import sys
import warnings
from typing import Annotated, Any

from oddrow.cli.parameters import COLUMNS, Files, Json, ModelFile, option, takes
from oddrow.cli.terminal import note, print_json
from oddrow.detector.keywords import CutChoice, Options, Outputs, Reading
from oddrow.errors import OddrowError

Show = Annotated[int | None, option("N", "Print the N highest scores. Default: 10, or --top up to 100.")]
History = Annotated[str | None, option("FILE", "Earlier rows, for a model fitted with --entity and --time.")]
State = Annotated[
    str | None, option("FILE", "Keep each entity's past here, from run to run. Rows must be in time order.")
]


@takes(Outputs, CutChoice, *COLUMNS, "method", "seed", Options)
def scan(file: Files, show: Show = None, as_json: Json = False, **options: Any) -> None:
    """Find the odd rows of a table, and say why.

    Without --top, --rate, --tpr or --threshold, each method flags by its own rule.
    """
    run_and_print(file, as_json, show=show, **options)


@takes(Outputs, CutChoice, "label", "positive", Reading)
def score(
    model: ModelFile,
    file: Files,
    history: History = None,
    history_query: Annotated[str | None, option("SQL", "The query for --history, if that is a database.")] = None,
    state: State = None,
    show: Show = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Score new rows with a saved model.

    Columns are matched by name. Rows are flagged by the model's own threshold, unless --top, --rate, --tpr or
    --threshold sets one for this file.
    """
    run_and_print(
        file, as_json, model=model, history=history, history_query=history_query, state=state, show=show, **options
    )


def run_and_print(file: str | list[str], as_json: bool, **options: Any) -> None:
    """Write the files, then print: a reader who stops early, as ``head`` does, still gets the files."""
    from oddrow.api import DriftWarning
    from oddrow.cli.printing import headline, print_summary
    from oddrow.workflows.runs import run

    if (is_piped := options.get("out") == "-") and as_json:
        raise OddrowError("--out - and --json both write to standard output; give --out a file")
    if is_piped and getattr(sys.stdout, "name", "") == os.devnull:
        raise OddrowError("standard output is closed, so --out - has nowhere to write; give --out a file")
    with warnings.catch_warnings(action="ignore", category=DriftWarning):
        found = run(file, **options)
    for sentence in found.summary.drift():
        note(f"Warning: {sentence}.")
    if is_piped:
        note(headline(found.summary))
    elif as_json:
        print_json(found.to_dict())
    else:
        print_summary(found.summary)
