"""The commonest reasons among the flagged rows, each with a typical example."""

from collections import Counter
from typing import NamedTuple

from oddrow.reasons.record import Reason
from oddrow.reasons.titles import title
from oddrow.reasons.wording import sentence
from oddrow.report.findings import TopRows

_MAX_REASONS = 6


class LeadingReason(NamedTuple):
    subject: str  # as the list's column has it
    column: str
    title: str
    rows: int
    example: str


def subjects(top: TopRows) -> list[str]:
    """For each row, the column most to blame and the kind of its first reason, such as "amount: out of range"."""
    pairs = zip(top.facts["top_column"], top.records, strict=True)
    return [f"{column}: {title(reasons[0].kind)}" if reasons else "" for column, reasons in pairs]


def leading_reasons(top: TopRows, count: int) -> list[LeadingReason]:
    """The largest groups of like reasons among the flagged ones of the first ``count`` rows."""
    groups: dict[str, list[int]] = {}
    for row, (subject, is_flagged) in enumerate(zip(subjects(top)[:count], top.facts["flagged"], strict=False)):
        if subject and is_flagged:
            groups.setdefault(subject, []).append(row)
    leading = []
    for subject, rows in sorted(groups.items(), key=lambda group: -len(group[1]))[:_MAX_REASONS]:
        example = typical([top.records[row][0] for row in rows])
        column = top.facts["top_column"][rows[0]]
        leading.append(LeadingReason(subject, column, title(example.kind), len(rows), sentence([example])))
    return leading


def typical(reasons: list[Reason]) -> Reason:
    """Of reasons in rank order, the middle one of those about the commonest words and peers."""
    words = [tuple(c.text for c in (*one.cells, *one.peers) if isinstance(c.value, str)) for one in reasons]
    counts = Counter(words)
    most = max(counts.values())
    common = [reason for reason, said in zip(reasons, words, strict=True) if counts[said] == most]
    return common[len(common) // 2]
