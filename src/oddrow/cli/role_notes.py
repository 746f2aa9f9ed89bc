"""How each column will be treated, and which options look worth trying."""

import itertools
import shlex
import shutil
import textwrap
from collections.abc import Iterator

from oddrow.cases.hints import looks_like_ledger
from oddrow.columns.identity import entity_keys
from oddrow.columns.labels import LOOKS_LIKE_LABEL
from oddrow.pipeline.training import Training
from oddrow.text.escaping import printable
from oddrow.text.plurals import counted

_LISTED_CHARACTERS = 560  # of one role's names


def role_notes(training: Training, suggests_audit: bool = True) -> Iterator[str]:
    table, layout = training.table, training.layout
    yield f"Read {counted(training.census.n_rows, 'row')} and {counted(len(table.columns), 'column')} from {table.name}"
    unused = {column.role for column in layout.schema.unused}
    listed: dict[str, list[str]] = {column.role: [] for column in layout.schema.columns}
    for name, role, detail in layout.schema.summary():
        surprising = detail != "as asked" if role == "ignored" else "first" in detail or "comma" in detail
        listed.setdefault(role, []).append(printable(name, 40) + (f" ({detail})" if surprising else ""))
    for role, names in listed.items():
        yield from _listed(f"{role}, unused" if role in unused else role, names)
    if layout.history:
        yield from _listed("history", [f"each row against the earlier rows of its {printable(layout.history.entity)}"])
    yield from _suggestions(training, suggests_audit)


def _suggestions(training: Training, suggests_audit: bool) -> Iterator[str]:
    table, schema = training.table, training.layout.schema
    answers = [column.name for column in schema.unused if column.why == LOOKS_LIKE_LABEL]
    if answers and training.label is None:
        yield f"To check the flags against {answers[0]}, add: --label {shlex.quote(answers[0])}"
    entities = [column.name for column in schema.unused if column.role == "entity"]
    times = [column.name for column in schema.columns if column.role == "time" and column.clock != "time"]
    if entities and times and not training.layout.history:
        fullest = min(entities, key=lambda name: entity_keys(table, name).null_count()) if entities[1:] else entities[0]
        yield f"To use each row's history too, add: {shlex.join(['--entity', fullest, '--time', times[0]])}"
    if suggests_audit and looks_like_ledger(schema):
        file = shlex.quote(table.name) if len(table.paths) == 1 else "FILE"
        file += " --query SQL" * (table.origin.options.query is not None)
        yield f"This looks like a ledger. For duplicates, splits and odd vendors, run: oddrow audit {file}"


def _listed(title: str, names: list[str]) -> list[str]:
    count = sum(length <= _LISTED_CHARACTERS for length in itertools.accumulate(len(name) + 2 for name in names))
    text = ", ".join(names[:count]) + (f" and {len(names) - count:,} more (--json lists them)" if names[count:] else "")
    head = f"  {title + ':':<20}"
    width = max(shutil.get_terminal_size().columns, 2 * len(head))
    return textwrap.wrap(text, width, initial_indent=head, subsequent_indent=" " * len(head))
