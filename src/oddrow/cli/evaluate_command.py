"""``oddrow evaluate``: the methods side by side on labelled rows."""

from typing import Annotated, Any

from oddrow.cli.parameters import COLUMNS, File, Json, option, takes
from oddrow.cli.terminal import print_json, print_table, say
from oddrow.detector.keywords import CutChoice, Options, Reporting
from oddrow.methods.registry import METHODS


@takes(Reporting, CutChoice, *COLUMNS, Options)
def evaluate(
    file: File,
    method: Annotated[list[str] | None, option("NAME", f"{', '.join(METHODS)}. Repeatable. Default: all.")] = None,
    shuffles: Annotated[int | None, option("N", "Run N times, each with a fresh seed.")] = None,
    rows: Annotated[int | None, option("N", "Give each run N random rows.")] = None,
    noise: Annotated[int, option("N", "Add N columns of random numbers.")] = 0,
    review: Annotated[
        int | None, option("N", "Simulate a review of N rows, learning their labels as verdicts.")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Compare the methods on a table with a --label column.

    No method sees the labels. Each flags by its own default rule, unless --top, --rate, --tpr or --threshold gives one.
    """
    from oddrow.report.comparison_tables import OUTLOOK, comparison_tables, conditions, winner
    from oddrow.workflows import evaluating

    comparison = evaluating.evaluate(
        file, methods=method, shuffles=shuffles, rows=rows, noise=noise, review=review, **options
    )
    if as_json:
        print_json({"file": file, **comparison.to_dict()})
        return
    for line in filter(None, (conditions(comparison), winner(comparison))):
        say(line)
    for title, header, lines in comparison_tables(comparison):
        say()
        say(title)
        print_table(header, lines, right=range(1, len(header) - (header[-1] == OUTLOOK)))
    if isinstance(comparison, evaluating.ReviewedComparison):
        say()
        say(str(comparison.review))
