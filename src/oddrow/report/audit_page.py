"""The report of an audit: one HTML file that needs no network."""

import itertools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddrow.cases.case import Case, date, money
from oddrow.cases.ledger import Ledger
from oddrow.cases.run import CHECKS, Audit
from oddrow.report.html import data_address, render_page
from oddrow.report.listing import ListColumn, Listing, Opened
from oddrow.report.plots.audit_plots import draw_digits, draw_party
from oddrow.tables.write.atomic import PathLike, replacing
from oddrow.text.plurals import counted

_LISTED_CASES = 1000
_SHOWN_CELLS = 100_000  # of the cases' rows, shared among them, so that the page can be mailed
_MOST_ROWS, _MOST_COLUMNS = 200, 8  # of one case
_PICTURES = 12
_KIND = 0  # the place of that column in the list
_MEANINGS = {
    "duplicate": "The same payment twice, also under a respelt name or number.",
    "split": "Amounts just under a limit, close in time, that pass it together.",
    "party": "A vendor, card or employee that is unlike its peers.",
    "calendar": "Postings at times when the ledger has almost none.",
    "digits": "Leading digits or whole amounts that come up too often.",
    "odd rows": "Single rows that stand clear of the rest.",
}


class _Card(NamedTuple):
    rank: int
    case: dict[str, Any]
    picture: str


def write_audit_report(audit: Audit, path: PathLike, command: str) -> None:
    page = render_audit_report(audit, command)
    with replacing(path, audit.table.paths) as draft:
        draft.write_bytes(page)


def render_audit_report(audit: Audit, command: str) -> bytes:
    ledger = audit.ledger
    stakes = dict(audit.frame.group_by("kind").agg(pl.col("amount").sum()).iter_rows())
    has_digits = "digits" not in audit.not_checked
    return render_page(
        "audit.html",
        audit=audit,
        source=Path(audit.table.name).name or audit.table.name,
        total=money(ledger.total),
        n_payments=counted(ledger.payments.height, ledger.noun),
        period=ledger.span and " to ".join(map(date, ledger.span)),
        n_rows=audit.frame["rows"].explode().drop_nulls().n_unique(),
        kinds=[(kind, _MEANINGS[kind], audit.counts.get(kind), stakes.get(kind, 0)) for kind in CHECKS],
        kind_column=_KIND,
        cases=audit.cases and case_listing(audit),
        cards=_cards(audit),
        digit_plot=has_digits and data_address(draw_digits(ledger.digits)),
        money=money,
        command=command,
    )


def case_listing(audit: Audit, count: int = _LISTED_CASES) -> Listing:
    """The first cases, each of which opens to its rows."""
    cases = audit.frame.head(count)
    amounts, sizes, scores = cases["amount"].to_list(), cases["rows"].list.len().to_list(), cases["score"].to_list()
    numbers = [", ".join(map(str, rows[:40])) + ", ..." * (len(rows) > 40) for rows in cases["rows"].to_list()]
    columns = [
        ListColumn("Kind", cases["kind"].to_list(), style="tag"),
        ListColumn("Party", cases["party"].fill_null("").to_list()),
        ListColumn(
            "At stake", [f"{one:.2f}" for one in amounts], amounts, "number", labels=[f"{one:,.2f}" for one in amounts]
        ),
        ListColumn("Rows", list(map(str, sizes)), sizes, "score"),
        ListColumn("Score", [f"{one:.2f}" for one in scores], scores, "score"),
        ListColumn("Party's column", cases["party_column"].fill_null("").to_list(), shown=False),
        ListColumn("Row numbers", numbers, shown=False),
        ListColumn("Why", cases["reason"].to_list(), style="prose"),
    ]
    return Listing("case", columns, _opened(audit, [one.case for one in audit.cases[:count]]), len(audit.cases), 120)


def _opened(audit: Audit, cases: list[Case]) -> list[Opened]:
    """Each case's rows. Better cases get more of the room, and every case gets some."""
    fields, cells = audit.ledger.fields, audit.ledger.cells
    first = (fields.time, fields.time_of_day, *fields.parties, fields.document, fields.item, fields.quantity)
    named = list(filter(None, (*first, fields.amount, fields.credit)))
    # The rest of the room goes to the columns that say most: the well-filled ones with many different words.
    others = [name for name in cells.labels if name not in named and cells.n_filled(name) > cells.n_rows / 2]
    others.sort(
        key=lambda name: (
            -round(cells.share_matching(name, r"\pL{3}")),
            cells.share_matching(name, " ") < 0.5,
            -cells.n_distinct(name),
        )
    )
    names = [*named, *others, *(name for name in cells.numbers if name not in named)][: max(_MOST_COLUMNS, len(named))]
    room, shown = _SHOWN_CELLS // len(names) - 5 * len(cases), []
    for case in cases:
        shown.append(case.rows[: min(_MOST_ROWS, 5 + max(0, room))])
        room -= max(0, len(shown[-1]) - 5)
    places = np.concatenate(shown)
    texts = [_cells(audit, name, places) for name in names]
    lines = iter(zip(map(str, audit.row_numbers(places)), *texts, strict=True))
    return [
        Opened(
            ["Row", *names],
            [next(lines) for _ in rows],
            f"And {len(case.rows) - len(rows):,} more; --out writes them all." if len(rows) < len(case.rows) else "",
        )
        for case, rows in zip(cases, shown, strict=True)
    ]


def _cells(audit: Audit, name: str, places: np.ndarray) -> list[str]:
    ledger = audit.ledger
    texts = ledger.cells.text(name)[places].fill_null("")
    if name in ledger.cells.times:
        texts = texts.str.replace(r"(:\d\d)\.0+$", "$1")
    if name not in (ledger.fields.amount, ledger.fields.credit):
        return texts.to_list()
    amounts = zip(ledger.cells.numbers[name][places], texts, strict=True)
    return [text if amount is None or round(amount, 2) != amount else f"{amount:,.2f}" for amount, text in amounts]


def _cards(audit: Audit) -> list[_Card]:
    """A picture for each of the first cases that has a party."""
    ledger = audit.ledger
    if not (ledger.span or ledger.fields.quantity):
        return []
    firsts = itertools.islice((rank for rank, one in enumerate(audit.cases) if one.case.party), _PICTURES)
    pictures = {rank: party_picture(ledger, audit.cases[rank].case) for rank in firsts}
    return [_Card(rank + 1, audit.frame.row(rank, named=True), one) for rank, one in pictures.items() if one]


def party_picture(ledger: Ledger, case: Case) -> str | None:
    """The amounts of a case's party by date, or else by quantity, as the ``src`` of an image."""
    if case.party is None:
        return None
    column, code = case.party
    in_case = pl.col("id").is_in(ledger.lines.filter(pl.col("row").is_in(case.rows.tolist()))["id"].implode())
    own = ledger.entries.with_columns(in_case=in_case).filter((pl.col(f"party{column}") == code) | pl.col("in_case"))
    if ledger.span:
        own = own.with_columns(across=pl.col("day").cast(pl.Date))
    else:
        own = own.join(ledger.lines.filter(pl.col("quantity") > 0).select("id", across="quantity"), on="id").sort("id")
    own = own.filter(pl.col("cents") != 0, pl.col("across").is_not_null())
    if not own["in_case"].any():
        return None
    span, amounts = np.array(ledger.span or (0, 0), "datetime64[D]"), own["cents"].abs().to_numpy() / 100
    name = ledger.fields.quantity or ""
    return data_address(
        draw_party(own["across"].to_numpy(), amounts, own["in_case"].to_numpy(), span, name, case.limit)
    )
