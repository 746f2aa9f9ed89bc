"""``oddrow explain``: one row in depth, or the stability study."""

from pathlib import Path
from typing import Annotated, Any

from oddrow.cli.parameters import COLUMNS, File, Json, number_list, option, takes
from oddrow.cli.scan_command import History
from oddrow.cli.terminal import note, print_json
from oddrow.detector.keywords import CutChoice, Options, Pictures
from oddrow.errors import OddrowError

_WAYS = "Forests: explain by expected (default), path, count, weighted or surrogate. Repeatable."


@takes(Pictures, CutChoice, *COLUMNS, "method", "seed", Options)
def explain(
    file: File,
    row: Annotated[
        int | None, option("N", "The row to explain: 1 is the first under the header. Default: the highest score.")
    ] = None,
    stability: Annotated[
        bool, option("", "Study how many trees the top rows and their explanations need to settle.", "--stability")
    ] = False,
    show: Annotated[int, option("N", "With one row, print the N columns most to blame. Default: 12.")] = 12,
    by: Annotated[list[str] | None, option("NAME", _WAYS)] = None,
    short: Annotated[
        float | None, option("L", "count, weighted: the longest path that is short. Default: 6 for samples of 256.")
    ] = None,
    paths: Annotated[int | None, option("N", "Forests: print the row's N shortest paths. Default: 3.")] = None,
    tree: Annotated[int | None, option("N", "Forests: print tree N whole. Trees count from 0.")] = None,
    sizes: Annotated[
        list[str] | None, option("N,N", "--stability: numbers of trees. Default: 50,100,500,1000.")
    ] = None,
    seeds: Annotated[int | None, option("N", "--stability: forests of each size. Default: 20.")] = None,
    model: Annotated[Path | None, option("MODEL", "Explain with a saved model instead of fitting to FILE.")] = None,
    history: History = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Say why a row scores as it does, or study a forest's stability.

    Rows are numbered as `oddrow scan` prints them: from 1, without the header and wholly empty lines. Give the options
    that you gave to `scan`. With --stability, --top N is how far down the ranking to go (default: 20).
    """
    from oddrow.cli.explain_printing import print_account, print_study
    from oddrow.workflows import row_account, study

    for_study: dict[str, Any] = {"sizes": number_list("--sizes", sizes, int), "seeds": seeds}
    for_row: dict[str, Any] = {"paths": paths, "tree": tree, "model": model, "history": history}
    for name, value in (for_row if stability else for_study).items():
        if value is not None:
            raise OddrowError(f"--{name} {'does not go with' if stability else 'needs'} --stability")
    if show < 0:
        raise OddrowError(f"--show must be 0 or more, not {show}")
    options |= {"by": by or (), "short": short}
    if not stability:
        account = row_account.explain_row(file, row, **for_row, **options)
        return print_json(account.to_dict()) if as_json else print_account(account, show)
    found = study.stability(file, row, **for_study, **options)
    if as_json:
        return print_json(found.to_dict())
    print_study(found, is_ranked=row is None)
    return None if "plots" in options else note("To draw the results matrix, add: --plots FOLDER")
