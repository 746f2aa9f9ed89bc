"""One row's account and the stability study, as text."""

from typing import Any

import numpy as np

from oddrow.cli.terminal import print_table, say
from oddrow.forest.explain import blame_shares
from oddrow.forest.stability import SETTLED, Stability
from oddrow.methods.registry import METHODS
from oddrow.text.escaping import printable
from oddrow.text.formats import score_text, typable
from oddrow.workflows.row_account import RowAccount, forest_of
from oddrow.workflows.study import TableStudy

_WIDEST_CELL = 32


def print_account(account: RowAccount, n_columns: int) -> None:
    found, scan = account.to_dict(), account.scan
    say(f"Row {found['row']} of {found['file']} (row 1 is the first under the header)")
    say(
        f"Score {score_text(found['anomaly_score'])} by {METHODS[found['method']].title}: "
        f"rank {found['rank']:,} of {scan.n_rows:,}, anomaly_p {found['anomaly_p']:.2g}."
    )
    state, heading = ("Flagged", "Reason") if found["is_anomaly"] else ("Not flagged", "Least usual")
    say(f"{state}: the threshold is {typable(scan.cut.threshold)} ({scan.cut.rule}).")
    say(f"{heading}: {found['reason']}")
    used = set(map(scan.table.origin.match, scan.detector.schema.inputs))
    if others := [f"{name} = {_cell_text(cell)}" for name, cell in found["cells"].items() if name not in used]:
        say(f"Other cells: {', '.join(others)}")
    if n_columns:
        say()
        _print_columns(account, found["cells"], n_columns)
    if account.paths:
        say()
        say(f"Shortest paths (a path of {forest_of(scan.detector).forest.average_path:.2f} is average):")
        for path in account.paths:
            say(f"  tree {path.tree}: {path}")
    for line in ["", *found["tree"].split("\n")] if found["tree"] else ():
        say(line)


def _print_columns(account: RowAccount, cells: dict[Any, Any], count: int) -> None:
    first = next(iter(account.contributions.values()))
    shares, n_own, rows = blame_shares(first), len(account.scan.detector.schema.columns), []
    for column in np.argsort(-first, kind="stable")[:count]:
        name = account.why.columns[column]
        if (cell := cells.get(account.scan.table.origin.match(name))) in (None, "") and column < n_own:
            cell = account.why.text(0, column)  # a column of the same name in other capitals may hold it
        described = printable(name, _WIDEST_CELL), _cell_text(cell), account.in_training(column)
        numbers = [f"{values[column]:z.3f}" for values in account.contributions.values()]
        rows.append([*described, f"{shares[column]:.0%}", *numbers])
    header = ["column", "value", "in training", "blame", *account.contributions]
    print_table(header, rows, right=range(3, len(header)))
    if len(first) > count:
        say(f"and {len(first) - count:,} more (--show N prints them)")


def _cell_text(cell: Any) -> str:
    return "empty" if cell is None or cell == "" else printable(str(cell), _WIDEST_CELL)


def print_study(found: TableStudy, is_ranked: bool) -> None:
    study, scan, (_, n_seeds, top) = found.study, found.scan, found.study.rankings.shape
    say(f"{scan.table.name}: {METHODS[scan.detector.method].title}, {n_seeds} seeds at each size.")
    say(f"Agreement is a mean over pairs of seeds. It settles at the size from which it stays at {SETTLED} or more.")
    rankings = ("same first row", study.top_row_agreement), (f"same top {top} rows", study.ranking_agreement)
    _print_grid(study, "Ranking", [_line(study, name, "", values) for name, values in rankings])
    _print_rows(study, f"Row {study.rows[0] + 1}{', the top outlier' if is_ranked else ''}", slice(1))
    if len(study.rows) > 1:
        _print_rows(study, f"Ranks 2 to {len(study.rows)}, mean" if len(study.rows) > 2 else "Rank 2", slice(1, None))
        lines = []
        for row, number in enumerate(study.rows):
            sizes = [_settling(study, by_size) for by_size in study.agreement[:, :, row]]
            lines.append([str(row + 1), str(number + 1), *sizes, printable(found.top_column(0, row) or "", 40)])
        say()
        say("Trees that each row's importances need to settle:")
        print_table(["rank", "row", *study.methods, "top column"], lines, right=range(len(study.methods) + 2))


def _print_rows(study: Stability, title: str, rows: slice) -> None:
    measures = {
        "correlation of importances": study.agreement,
        "same top column": study.top_column_agreement,
        "top column's share of blame": study.concentration,
    }
    lines = [
        _line(study, "" if index else name, study.methods[index], by_size, settles=values is not study.concentration)
        for name, values in measures.items()
        for index, by_size in enumerate(values[:, :, rows].mean(axis=2))
    ]
    _print_grid(study, title, lines)


def _line(study: Stability, name: str, method: str, by_size: np.ndarray, settles: bool = True) -> list[str]:
    return [name, method, *(f"{value:z.2f}" for value in by_size), _settling(study, by_size) if settles else ""]


def _settling(study: Stability, by_size: np.ndarray) -> str:
    size = study.settles_at(by_size)
    return f"{size:,}" if size else f"over {study.sizes[-1]:,}"


def _print_grid(study: Stability, title: str, lines: list[list[str]]) -> None:
    header = [title, "trees:", *(f"{size:,}" for size in study.sizes), "settles at"]
    say()
    print_table(header, lines, right=range(2, len(header)))
