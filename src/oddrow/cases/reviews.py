"""The workbook of cases, and what earlier ones say about this month's cases."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddrow.cases.case import Case, listed, money
from oddrow.cases.run import Audit
from oddrow.errors import OddrowError
from oddrow.tables.read.verdicts import CHOICES, CONFIRMED, FINE, NOTE, UNDECIDED, VERDICT, read_reviewed
from oddrow.tables.table import ReadOptions, Table
from oddrow.tables.write.atomic import PathLike
from oddrow.tables.write.review_workbook import write_review_workbook
from oddrow.text.plurals import counted
from oddrow.version import VERSION

GROWTH = 1.25  # a case marked fine comes back with this many times its money or its rows
_EARLIER = "earlier"  # the sheet that hands old verdicts on, so that next month needs only the latest workbook
_LISTED_ROWS = 2000  # numbers in one cell, which holds 32,767 characters
_SHEET_CELLS = 500_000  # of the cases' rows: about ten seconds of writing
REVIEW_COLUMNS = pl.Schema(
    {
        VERDICT: pl.String,
        NOTE: pl.String,
        "kind": pl.String,
        "party": pl.String,
        "amount": pl.Float64,
        "reason": pl.String,
        "n_rows": pl.Float64,
        "key": pl.String,
    }
)


def read_reviews(sources: Iterable[Any]) -> pl.DataFrame:
    """Each case that has a verdict or a note in these workbooks or tables. A later one overrules an earlier."""
    parts = [REVIEW_COLUMNS.to_frame()]
    for source in sources:
        if _EARLIER in _sheet_names(source):
            parts.append(_review(*read_reviewed(source, options=ReadOptions(sheet=_EARLIER))))
        parts.append(_review(*read_reviewed(source)))
    return pl.concat(parts).unique("key", keep="last", maintain_order=True)


def _sheet_names(source: Any) -> list[str]:
    if not (isinstance(source, str | os.PathLike) and str(source).lower().endswith((".xlsx", ".ods"))):
        return []
    import python_calamine as calamine

    try:
        with calamine.load_workbook(Path(source).expanduser()) as book:
            return book.sheet_names
    except (calamine.CalamineError, OSError):
        return []  # reading its first sheet says what is wrong


def _review(table: Table, verdicts: np.ndarray) -> pl.DataFrame:
    if not table.origin.match("key"):
        raise OddrowError(f"{table.name} has no column 'key'; --reviewed takes what an earlier audit wrote with --out")
    nothing = pl.repeat(None, table.n_rows, eager=True)
    cells = {name: table.column(own) if (own := table.origin.match(name)) else nothing for name in REVIEW_COLUMNS}
    words = {CONFIRMED: CHOICES[0], FINE: CHOICES[1], UNDECIDED: CHOICES[2]}
    typed = zip(verdicts.tolist(), cells[VERDICT], strict=True)
    cells[VERDICT] = pl.Series([None if cell in (None, "") else words[one] for one, cell in typed], dtype=pl.String)
    frame = pl.DataFrame(cells).cast(REVIEW_COLUMNS, strict=False).with_columns(pl.col(pl.String).replace("", None))
    return frame.filter(pl.col("key").is_not_null(), pl.col(VERDICT).is_not_null() | pl.col(NOTE).is_not_null())


def has_grown(case: Case, amount: float | None, n_rows: float | None) -> bool:
    """Whether a case is much larger than when it was reviewed with that amount and so many rows."""
    return bool((amount and case.amount >= GROWTH * amount) or (n_rows and len(case.rows) >= GROWTH * n_rows))


def without_fine(audit: Audit, reviews: pl.DataFrame) -> Audit:
    """Leave out the cases that were marked fine, unless they have grown."""
    fine, kept = _marked_fine(reviews), []
    for one in audit.cases:
        if one.key not in fine:
            kept.append(one)
        elif has_grown(one.case, *fine[one.key]):
            amount, n_rows = fine[one.key]
            then = [counted(round(n_rows), "row")] if n_rows else []
            then += [money(100 * amount)] if amount else []
            reason = f"{one.case.reason}. It was marked fine at {listed(then)}"
            kept.append(dataclasses.replace(one, case=dataclasses.replace(one.case, reason=reason)))
    return dataclasses.replace(audit, cases=kept, n_set_aside=len(audit.cases) - len(kept))


def _marked_fine(reviews: pl.DataFrame) -> dict[str, tuple[float | None, float | None]]:
    fine = reviews.filter(pl.col(VERDICT) == CHOICES[1]).select("key", "amount", "n_rows")
    return {key: (amount, n_rows) for key, amount, n_rows in fine.iter_rows()}


def check_no_verdicts(path: PathLike) -> None:
    """Refuse to write over a file of cases that somebody has worked in."""
    if not Path(path).is_file():
        return
    try:
        worked_in = _review(*read_reviewed(path)).height
    except OddrowError as error:
        worked_in = "is not a verdict" in str(error)
    if worked_in:
        raise OddrowError(f"{path} holds verdicts; pass it as --reviewed, and give --out another name")


def flat_cases(audit: Audit, reviews: pl.DataFrame, most_rows: int | None = None) -> pl.DataFrame:
    """The cases with their row numbers as text. Notes and verdicts carry over, but a grown case is open again."""
    rows = pl.col("rows")
    shown = (rows if most_rows is None else rows.list.head(most_rows)).cast(pl.List(pl.String)).list.join(", ")
    if most_rows is not None:
        shown += pl.when(rows.list.len() > most_rows).then(pl.lit(", ...")).otherwise(pl.lit(""))
    fine = _marked_fine(reviews)
    grown = [one.key for one in audit.cases if one.key in fine and has_grown(one.case, *fine[one.key])]
    carried = reviews.select("key", NOTE, pl.when(~pl.col("key").is_in(grown)).then(VERDICT))
    cases = audit.frame.with_columns(n_rows=rows.list.len().cast(pl.Int64), rows=shown)
    cases = cases.join(carried, on="key", how="left", maintain_order="left").with_row_index("rank", 1)
    first = ["rank", VERDICT, NOTE, "kind", "party", "amount", "reason", "n_rows"]
    return cases.select(*first, pl.exclude(first))


def write_cases_workbook(path: PathLike, audit: Audit, reviews: pl.DataFrame, command: str) -> None:
    """The cases to mark, then every case's rows, the verdicts of earlier months, and what was checked."""
    table, cases = audit.table, flat_cases(audit, reviews, _LISTED_ROWS)
    sizes = np.array([len(one.case.rows) for one in audit.cases], np.int64)
    n_whole = int(np.searchsorted(sizes.cumsum(), _SHEET_CELLS // len(table.columns), "right"))
    places = np.concatenate([np.zeros(0, np.int64), *(one.case.rows for one in audit.cases[:n_whole])])
    owners = np.repeat(np.arange(n_whole), sizes[:n_whole])
    own = pl.DataFrame({"case": owners + 1, "kind": cases["kind"][owners], "row": audit.row_numbers(places)})
    sheets = {"rows": own.hstack(audit.ledger.cells.typed(places).rename(table.renamed([*own.columns, "key"])))}
    if (earlier := reviews.join(cases, on="key", how="anti", maintain_order="left")).height:
        sheets[_EARLIER] = earlier
    notes = audit.notes() + [f"The sheet 'rows' stops after case {n_whole:,}"] * (n_whole < len(sizes))
    facts = {"file": table.name, "rows": table.n_rows, **audit.guesses()}
    facts |= {f"cases: {kind}": count for kind, count in audit.counts.items()}
    facts |= {"notes": ".\n".join(notes) or None, "command": command or None, "oddrow": VERSION}
    # _W leaves a gap, or a number would run into the text beside it.
    formats = dict.fromkeys(("amount", audit.ledger.fields.amount), "#,##0.00_W")
    formats |= dict.fromkeys(("n_rows", "case", "row"), "0_W")
    write_review_workbook(
        path, cases, facts, title="cases", hidden=["key"], formats=formats, more_sheets=sheets, inputs=table.paths
    )
