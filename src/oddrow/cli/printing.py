"""A scan as text and as JSON."""

import itertools
import shlex
import shutil
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from oddrow.cli.terminal import note, print_table, say
from oddrow.text.escaping import printable
from oddrow.text.plurals import counted

if TYPE_CHECKING:
    import numpy as np

    from oddrow.columns.schema import Schema
    from oddrow.detector.result import Scan
    from oddrow.pipeline.fit import Training
    from oddrow.pipeline.summary import Summary

_LISTED_CHARACTERS = 560  # of one role's names, in the summary
_NARROW_CELL, _WIDE_CELL = 18, 40
_ROOM_FOR_THE_REST = 80  # the row number, score, flag and a readable reason
_CONTEXT_ORDER = ("identifier", "entity", "text", "time", "category")


def note_roles(training: "Training") -> None:
    """Say how each column will be treated, and which options look worth trying."""
    table, layout = training.table, training.layout
    verb = "Read" if table.is_whole else "Fitting on a uniform sample of"
    note(f"{verb} {counted(table.n_rows, 'row')} and {counted(len(table.columns), 'column')} from {table.name}")
    unused = {column.role for column in layout.schema.unused}
    listed: dict[str, list[str]] = {column.role: [] for column in layout.schema.columns}
    for name, role, detail in layout.schema.summary():
        surprising = detail != "as asked" if role == "ignored" else "first" in detail or "comma" in detail
        listed.setdefault(role, []).append(printable(name, 40) + (f" ({detail})" if surprising else ""))
    for role, names in listed.items():
        _note_list(f"{role}, unused" if role in unused else role, names)
    if layout.history:
        _note_list("history", [f"each row against the earlier rows of its {printable(layout.history.entity)}"])
    for suggestion in _suggestions(training):
        note(suggestion)


def column_roles(schema: "Schema") -> list[dict[str, str]]:
    """The same roles, for JSON."""
    return [{"name": name, "role": role, "detail": text} for name, role, text in schema.summary()]


def _suggestions(training: "Training") -> Iterator[str]:
    from oddrow.columns.labels import LOOKS_LIKE_LABEL

    table, schema = training.table, training.layout.schema
    answers = [column.name for column in schema.unused if column.why == LOOKS_LIKE_LABEL]
    if answers and training.label is None:
        yield f"To check the flags against {answers[0]}, add: --label {shlex.quote(answers[0])}"
    entities = [column.name for column in schema.unused if column.role == "entity"]
    times = [column.name for column in schema.columns if column.role == "time" and column.clock != "time"]
    if entities and times and not training.layout.history:
        from oddrow.columns.special import entity_keys

        fullest = min(entities, key=lambda name: entity_keys(table, name).null_count()) if entities[1:] else entities[0]
        yield f"To use each row's history too, add: {shlex.join(['--entity', fullest, '--time', times[0]])}"


def _note_list(title: str, names: list[str]) -> None:
    count = sum(length <= _LISTED_CHARACTERS for length in itertools.accumulate(len(name) + 2 for name in names))
    text = ", ".join(names[:count]) + (f" and {len(names) - count:,} more (--json lists them)" if names[count:] else "")
    head = f"  {title + ':':<20}"
    width = max(shutil.get_terminal_size().columns, 2 * len(head))
    for line in textwrap.wrap(text, width, initial_indent=head, subsequent_indent=" " * len(head)):
        note(line)


def headline(scan: "Summary") -> str:
    from oddrow.evaluation.wording import percent

    share = f" ({percent(scan.n_flagged / scan.n_rows)})" if scan.n_flagged else ""
    return f"Flagged {scan.n_flagged:,} of {counted(scan.n_rows, 'row')}{share}: {scan.cut.rule}."


def print_scan(scan: "Summary", tpr: float | None) -> None:
    from oddrow.evaluation.wording import describe, typable
    from oddrow.methods.registry import METHODS

    detector = scan.detector
    settings = "".join(f", {name.replace('_', ' ')} {value}" for name, value in detector.settings)
    say(headline(scan))
    say(f"Scored by {METHODS[detector.method].title}{settings}; threshold {typable(scan.cut.threshold)}.")
    if scan.shown:
        say()
        _print_top_rows(scan.best, scan.shown)
    if evaluation := scan.labels.evaluation(tpr):
        say()
        print_table(["against the labels", ""], describe(evaluation))
    elif scan.best.known is not None:
        note("The labels are all of one kind, so there is nothing to evaluate.")


def _print_top_rows(scan: "Scan", shown: int) -> None:
    from oddrow.evaluation.wording import score_text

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


def _context(scan: "Scan", rows: "np.ndarray") -> list[tuple[str, list[str]]]:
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


def scan_as_json(summary: "Summary", tpr: float | None) -> dict[str, Any]:
    scan, evaluation = summary.best, summary.labels.evaluation(tpr)
    detector, rows = scan.detector, scan.ranked(summary.shown)
    why, p_values = scan.explain(rows), detector.calibration.p_value(scan.scores[rows])
    top = [
        {
            "row": scan.table.row_numbers[row] + 1,
            "anomaly_score": scan.scores[row],
            "anomaly_p": p_value,
            "is_anomaly": scan.is_anomaly[row],
            "top_column": top_column,
            "reason": reason,
            "cells": cells,
        }
        for row, p_value, top_column, reason, cells in zip(
            rows, p_values, why.top_columns, why.reasons, scan.table.cells(rows).to_dicts(), strict=True
        )
    ]
    return {
        "file": scan.table.name,
        "rows": summary.n_rows,
        "flagged": summary.n_flagged,
        "threshold": scan.cut.threshold,
        "rule": scan.cut.rule,
        "method": detector.method,
        "settings": dict(detector.settings),
        "seed": detector.seed,
        "columns": column_roles(detector.schema),
        "drift": summary.drift(),
        "evaluation": evaluation and evaluation.to_dict(),
        "top": top,
    }
