"""A run's summary as text."""

import shutil

import numpy as np

from oddrow.cli.terminal import note, print_table, say
from oddrow.detector.result import Scan
from oddrow.evaluation.description import against_chance, describe
from oddrow.methods.registry import METHODS
from oddrow.pipeline.summary import Summary
from oddrow.text.escaping import printable
from oddrow.text.formats import percent, score_text, typable
from oddrow.text.plurals import counted

_NARROW_CELL, _WIDE_CELL = 18, 40
_ROOM_FOR_THE_REST = 80  # the row number, score, flag and a readable reason
_CONTEXT_ORDER = ("identifier", "entity", "text", "time", "category")
_MOST_RULES = 12


def headline(summary: Summary) -> str:
    share = f" ({percent(summary.n_flagged / summary.n_rows)})" if summary.n_flagged else ""
    unreadable = f", and {counted(summary.n_unreadable, 'row')} with an unreadable cell" if summary.n_unreadable else ""
    return f"Flagged {summary.n_flagged:,} of {counted(summary.n_rows, 'row')}{share}: {summary.cut.rule}{unreadable}."


def print_summary(summary: Summary) -> None:
    detector = summary.detector
    settings = "".join(f", {name.replace('_', ' ')} {_setting(value)}" for name, value in detector.settings)
    say(headline(summary))
    settings += f", taught {counted(detector.n_verdicts, 'verdict')}" if detector.n_verdicts else ""
    say(f"Scored by {METHODS[detector.method].title}{settings}; threshold {typable(summary.cut.threshold)}.")
    if summary.best.is_training and (rules := detector.rules):
        more = [f"and {len(rules) - _MOST_RULES:,} more (--json lists them)"] if rules[_MOST_RULES:] else []
        for line in "", "Rules that the table keeps:", *(f"  {rule}" for rule in rules[:_MOST_RULES] + more):
            say(line)
    if summary.shown:
        say()
        _print_top_rows(summary.best, summary.shown)
    if evaluation := summary.evaluation:
        say()
        print_table(["against the labels", ""], describe(evaluation))
        if (standing := against_chance(evaluation)).is_poor:
            say(standing.headline)
    elif summary.best.known is not None:
        note("The labels are all of one kind, so there is nothing to evaluate.")


def _setting(value: object) -> str:
    """As it would be typed."""
    if not isinstance(value, tuple):
        return str(value)
    return ",".join(f"{one[0]}={one[1]:g}" if isinstance(one, tuple) else str(one) for one in value)


def _print_top_rows(scan: Scan, shown: int) -> None:
    rows = scan.ranked(shown)
    columns = [
        ("row", [str(scan.table.row_numbers[row] + 1) for row in rows]),
        *_context(scan, rows),
        ("score", [score_text(score) for score in scan.scores[rows]]),
        ("flag", ["yes" if flagged else "no" for flagged in scan.is_anomaly[rows]]),
    ]
    if scan.known is not None:
        columns.append(("label", [{1: "yes", 0: "no", -1: ""}[label] for label in scan.known[rows].tolist()]))
    score_position = len(columns) - (2 if scan.known is None else 3)
    header, cells = zip(*columns, ("reason", scan.explain(rows).reasons), strict=True)
    print_table(header, list(zip(*cells, strict=True)), right=(0, score_position))


def _context(scan: Scan, rows: np.ndarray) -> list[tuple[str, list[str]]]:
    """The input columns that tell a reader which row this is: the most telling one, and others as room allows."""
    summary, match = scan.detector.schema.summary(), scan.table.origin.match
    roles = {own: role for name, role, _ in summary if role in _CONTEXT_ORDER and (own := match(name)) is not None}
    if not roles:
        return []
    cells = scan.table.cells(rows)
    room = shutil.get_terminal_size().columns - _ROOM_FOR_THE_REST
    widest = min(max(_NARROW_CELL, room - 2), _WIDE_CELL)
    context: list[tuple[str, list[str]]] = []
    for name in sorted(roles, key=lambda name: _CONTEXT_ORDER.index(roles[name])):
        texts = [printable("" if cell is None else str(cell), widest) for cell in (name, *cells[name])]
        if 2 * texts.count("") > len(rows) or texts[1:] == [str(scan.table.row_numbers[row] + 1) for row in rows]:
            continue  # mostly empty here, or the row number again
        room -= max(map(len, texts)) + 2
        if room < 0 and (context or roles[name] == "category"):
            break
        context.append((texts[0], texts[1:]))
    return context
