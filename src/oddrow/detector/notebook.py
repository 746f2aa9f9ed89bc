"""A fitted detector as a notebook shows it: what it flags, what it made of each column, and its rules."""

import html

from oddrow.detector.fitted import FittedDetector
from oddrow.text.escaping import printable
from oddrow.text.formats import typable
from oddrow.text.plurals import counted

_MOST_LINES, _OPEN_UP_TO = 200, 20
# Inline and without colours of their own, since notebooks strip style sheets and have dark themes.
_BOX = "display:inline-block;max-width:100%;padding:10px 14px;border:1px solid #8886;border-radius:8px;line-height:1.5"
_TABLE = "border-collapse:collapse;color:inherit;font:inherit;margin:4px 0 0 16px"
_CELL, _FAINT = "text-align:left;vertical-align:top;padding:1px 18px 1px 0", "opacity:.65"


def as_html(detector: FittedDetector) -> str:
    facts = [detector.method, f"fitted on {counted(detector.n_training_rows, 'row')}"]
    if detector.n_verdicts:
        facts.append(f"taught {counted(detector.n_verdicts, 'verdict')}")
    lines = [f"Flags {detector.cut.rule}."]
    if (threshold := typable(detector.cut.threshold)) not in detector.cut.rule:
        lines[0] += f" The threshold is {threshold}."
    columns, used = detector.schema.summary(), set(detector.layout.input_names)
    if history := detector.layout.history:
        used.add(history.entity)
        lines.append(f"Compares each row with the earlier rows of its {history.entity}, by {history.time}.")
    rows = [
        f'<tr style="background:none;{"" if name in used else _FAINT}">'
        + "".join(f'<td style="{_CELL}">{_text(cell)}</td>' for cell in (name, role, detail))
        + "</tr>"
        for name, role, detail in columns[:_MOST_LINES]
    ]
    table = f'<table style="{_TABLE}">{"".join(rows)}</table>'
    parts = [
        f'<div><b>oddrow.Detector</b> <span style="{_FAINT}">{_text(", ".join(facts))}</span></div>',
        *(f"<div>{_text(line)}</div>" for line in lines),
        _section(f"Uses {len(used):,} of {counted(len(columns), 'column')}", len(columns), table),
    ]
    if rules := detector.rules:
        items = "".join(f"<li>{_text(rule)}</li>" for rule in rules[:_MOST_LINES])
        parts.append(_section(counted(len(rules), "rule"), len(rules), f'<ul style="margin:4px 0 0">{items}</ul>'))
    # Two dollar signs in a name would otherwise be set as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{_BOX}">{"".join(parts)}</div>'


def _section(title: str, n_lines: int, content: str) -> str:
    more = f"<div>and {n_lines - _MOST_LINES:,} more</div>" if n_lines > _MOST_LINES else ""
    summary = f'<summary style="cursor:pointer;font-weight:600">{title}</summary>'
    return f'<details style="margin-top:6px"{" open" * (n_lines <= _OPEN_UP_TO)}>{summary}{content}{more}</details>'


def _text(words: str) -> str:
    return html.escape(printable(words, 300))
