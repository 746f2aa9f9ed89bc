"""Runs every check on a table, and holds the result that the terminal, the files and the report all read."""

import dataclasses
import functools
import numbers
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from oddrow.cases.approval_limits import find_limits
from oddrow.cases.benford import count_digits
from oddrow.cases.case import CannotCheckError, Check, figure, listed
from oddrow.cases.checks import digits, duplicate, odd_rows, off_hours, party, split
from oddrow.cases.fields import guess_fields
from oddrow.cases.ledger import Ledger, build_ledger
from oddrow.cases.ranking import Ranked, rank
from oddrow.cases.typed_table import Cells
from oddrow.detector.options import FitOptions
from oddrow.detector.result import Scan
from oddrow.errors import OddrowError
from oddrow.pipeline.training import fit_and_scan
from oddrow.tables.table import Table
from oddrow.text.cards import masked
from oddrow.text.escaping import quoted
from oddrow.text.plurals import counted

CHECKS: dict[str, Check] = {
    "duplicate": duplicate.find,
    "split": split.find,
    "party": party.find,
    "calendar": off_hours.find,
    "digits": digits.find,
    "odd rows": odd_rows.find,
}
CASE_COLUMNS: dict[str, Any] = {
    "kind": pl.String,
    "party": pl.String,
    "amount": pl.Float64,
    "reason": pl.String,
    "rows": pl.List(pl.Int64),
    "party_column": pl.String,
    "score": pl.Float64,
    "key": pl.String,
}


@dataclass(frozen=True)
class AuditOptions:
    """The columns that the user named, and the approval limits. Whatever is left out is guessed."""

    amount: str | None = None
    time: str | None = None
    parties: Sequence[str] = ()
    document: str | None = None
    limits: Sequence[float] = ()
    ignore: Sequence[str] = ()

    def __post_init__(self) -> None:
        for limit in self.limits:
            if isinstance(limit, bool) or not isinstance(limit, numbers.Number) or not 0.01 <= float(limit) < 1e13:
                raise OddrowError(f"a limit is an amount above 0, such as 5000, not {limit!r}")


@dataclass(frozen=True, eq=False)
class Audit:
    ledger: Ledger
    cases: list[Ranked]  # best first
    not_checked: dict[str, str]  # the kinds that could not be looked for, and why
    n_set_aside: int = 0  # cases that an earlier review marked fine

    @property
    def table(self) -> Table:
        return self.ledger.cells.table

    @property
    def counts(self) -> dict[str, int]:
        """How many cases each check that ran has."""
        found = Counter(one.kind for one in self.cases)
        return {kind: found[kind] for kind in CHECKS if kind not in self.not_checked}

    def row_numbers(self, rows: np.ndarray) -> np.ndarray:
        """Places in the table as users count them, from 1."""
        return self._row_numbers[rows]

    @functools.cached_property
    def _row_numbers(self) -> np.ndarray:
        known = self.table.row_numbers
        return (np.arange(known.start, known.stop, known.step) if isinstance(known, range) else known) + 1

    @functools.cached_property
    def frame(self) -> pl.DataFrame:
        """A row for each case, with ``CASE_COLUMNS``."""
        ledger, cases = self.ledger, [one.case for one in self.cases]
        columns = {
            "kind": [one.kind for one in self.cases],
            "party": [case.party and ledger.name(*case.party) for case in cases],
            "amount": [round(case.amount, 2) for case in cases],
            "reason": [masked(case.reason) for case in cases],
            "rows": [self.row_numbers(case.rows).tolist() for case in cases],
            "party_column": [case.party and ledger.fields.parties[case.party[0]] for case in cases],
            "score": [round(one.score, 2) for one in self.cases],
            "key": [one.key for one in self.cases],
        }
        return pl.DataFrame(columns, CASE_COLUMNS)

    def guesses(self) -> dict[str, str]:
        """What each field was taken to be, and the limits, in words."""
        ledger = self.ledger
        limits = listed(map(figure, ledger.limits)) if ledger.limits else "none given or found; round figures are tried"
        origin = " (found from the amounts just below)" if ledger.limits and not ledger.limits_given else ""
        return ledger.fields.summary() | ({} if "split" in self.not_checked else {"limits": limits + origin})

    def notes(self) -> list[str]:
        """What was not looked at, and why."""
        ledger, n_rows = self.ledger, self.table.n_rows
        notes = [f"Not checked for {kind}: {why}" for kind, why in self.not_checked.items()]
        if ledger.has_lines:
            notes.append(f"The rows are read as the lines of {counted(ledger.entries.height, 'invoice')}")
        if n_empty := n_rows - ledger.lines.height:
            notes.append(f"{counted(n_empty, 'row has', 'rows have')} no amount, or 0, and can only be odd rows")
        if ledger.fields.time and (n_undated := ledger.entries["day"].null_count()):
            undated = counted(n_undated, f"{ledger.noun} has", f"{ledger.noun}s have")
            notes.append(f"{undated} no date, and cannot be in a duplicate, split or calendar case")
        if self.n_set_aside:
            notes.append(f"{counted(self.n_set_aside, 'case is', 'cases are')} left out, as marked fine earlier")
        return notes

    def to_dict(self) -> dict[str, Any]:
        """All that ``--json`` prints. A case's key stays out, since it is a hash of the party's whole name."""
        ledger, cases = self.ledger, self.frame.drop("key").to_dicts()
        statistics = {
            "from_10": ledger.digits.as_json(),
            "all_positive": count_digits(ledger.lines["cents"], 1).as_json(),
        }
        return {
            "file": self.table.name,
            "rows": self.table.n_rows,
            "columns": dataclasses.asdict(ledger.fields),
            "limits": [limit / 100 for limit in ledger.limits],
            "counts": self.counts,
            "not_checked": self.not_checked,
            "notes": [*(self.table.origin.notes or []), *self.notes()],
            "digits": None if "digits" in self.not_checked else statistics,
            "cases": [case | {"party": case["party"] and masked(case["party"])} for case in cases],
        }


def run_audit(table: Table, options: AuditOptions) -> Audit:
    """Guess what the columns are, run every check that they allow, and rank what is found."""
    amount, time, _, _ = _named(table, options)
    roles = {name: role for name, role in ((amount, "number"), (time, "time")) if name}
    return audit_scan(fit_and_scan(table, FitOptions(ignore=tuple(options.ignore), roles=roles)), options)


def audit_scan(scan: Scan, options: AuditOptions) -> Audit:
    """The same for a whole table that has been scanned already. Its flags become the odd rows."""
    cells = Cells(scan.table, scan.detector.schema, scan.values)
    amount, time, document, parties = _named(scan.table, options)
    for name, read, what in (amount, cells.numbers, "amounts"), (time, cells.times, "dates"):
        if name is not None and name not in read:
            raise OddrowError(f"{cells.name}, column {quoted(name)}: it was not read as {what}; name another")
    ledger = build_ledger(cells, guess_fields(cells, amount, time, parties, document), scan)
    given = tuple(sorted({round(float(limit) * 100) for limit in options.limits}))
    ledger = dataclasses.replace(ledger, limits=given or find_limits(ledger), limits_given=bool(given))
    found, not_checked = {}, {}
    for kind, check in CHECKS.items():
        try:
            found[kind] = check(ledger)
        except CannotCheckError as error:
            not_checked[kind] = str(error)
    return Audit(ledger, rank(found, ledger), not_checked)


def _named(table: Table, options: AuditOptions) -> tuple[str | None, str | None, str | None, list[str]]:
    """The amount, the time, the document and the parties, as the table spells them."""
    amount, time, document = (
        None if name is None else table.find(name) for name in (options.amount, options.time, options.document)
    )
    parties = list(dict.fromkeys(map(table.find, options.parties)))
    named = Counter([*filter(None, (amount, time, document)), *parties, *set(map(table.find, options.ignore))])
    for name in (name for name, count in named.items() if count > 1):
        raise OddrowError(f"column {quoted(name)} is named for two things; give it to one option only")
    return amount, time, document, parties
