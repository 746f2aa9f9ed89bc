"""A table as the checks see it: payments in whole cents, in an order that the file's own does not affect.

``entries`` has a row for each payment or credit, sorted by payee and time. Its columns:

id        its place in that order
cents     positive for a payment, whichever sign the file gives payments
day       days since 1970; ``second`` counts from that day's midnight
party0..  a code for each party column, by which spellings of one name agree; ``party0`` is whoever is paid
name      the payee as it was typed; ``document`` likewise
reversed  a credit cancelled it, or it is that credit
routine   it comes on a schedule, as rent, subscriptions and instalments do
times     how often the payee was paid this very amount; ``is_first`` marks the first of them
price     the payee gets this very amount again and again, over weeks

Where rows are the lines of invoices, an entry is an invoice. ``lines`` has a row for each row, sorted by its entry.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from oddrow.cases.benford import Digits, count_digits
from oddrow.cases.fields import Fields
from oddrow.cases.spelling import name_key
from oddrow.cases.typed_table import DAY, Cells
from oddrow.detector.result import Scan
from oddrow.errors import OddrowError
from oddrow.text.escaping import quoted

PAYEE = "party0"
MONTH = (28, 31)  # days; two equal payments so far apart are the start of a subscription, or two instalments
_LINES_SHARE = 0.3  # where more rows than this repeat a document, they are its lines and no mistakes
_SHORTEST_PERIOD = 6  # days: a week, less one for a holiday


@dataclass(frozen=True, eq=False)
class Ledger:
    cells: Cells
    fields: Fields
    entries: pl.DataFrame
    lines: pl.DataFrame  # row, id, cents, item, quantity
    parties: tuple[pl.DataFrame, ...]  # for each party column, the key and the commonest spelling of each code
    scan: Scan
    limits: tuple[int, ...] = ()  # approval limits in cents, given or found
    limits_given: bool = False

    @functools.cached_property
    def payments(self) -> pl.DataFrame:
        """The money that went out and stayed out."""
        return self.entries.filter(pl.col("cents") > 0, ~pl.col("reversed"))

    @functools.cached_property
    def purchases(self) -> pl.DataFrame:
        """The payments that somebody decided on, one at a time."""
        return self.payments.filter(~pl.col("routine"))

    @functools.cached_property
    def total(self) -> float:
        """All payments, in cents."""
        return max(1.0, float(self.payments["cents"].cast(pl.Float64).sum()))

    @functools.cached_property
    def span(self) -> tuple[int, int] | None:
        """The first day and the last."""
        first, last = self.entries.select(pl.min("day"), last=pl.max("day")).row(0)
        return None if first is None else (first, last)

    @functools.cached_property
    def digits(self) -> Digits:
        """Those of every row's amount."""
        return count_digits(self.lines["cents"])

    @property
    def has_lines(self) -> bool:
        return self.lines.height > self.entries.height

    @property
    def noun(self) -> str:
        """What an entry is called."""
        return "invoice" if self.has_lines else "payment"

    def size(self, share: float) -> float:
        """The amount, in cents, that this share of the payments do not pass."""
        return self._sizes[round(share * (len(self._sizes) - 1))] if len(self._sizes) else 0

    @functools.cached_property
    def _sizes(self) -> pl.Series:
        return self.payments["cents"].sort()

    def rows(self, ids: Sequence[int]) -> np.ndarray:
        """The places in the table of these entries' rows."""
        rows, starts = self._rows
        if not self.has_lines:
            return np.sort(rows[np.asarray(ids, np.int64)])
        return np.sort(np.concatenate([rows[starts[one] : starts[one + 1]] for one in ids]))

    @functools.cached_property
    def _rows(self) -> tuple[np.ndarray, np.ndarray]:
        counts = np.bincount(self.lines["id"].to_numpy(), minlength=self.entries.height)
        return self.lines["row"].to_numpy().astype(np.int64), np.concatenate([[0], np.cumsum(counts)])

    def name(self, column: int, code: int) -> str:
        return self.parties[column]["name"][code]


def build_ledger(cells: Cells, fields: Fields, scan: Scan) -> Ledger:
    """The rows that have an amount, as a ledger."""
    nothing = pl.repeat(None, cells.n_rows, eager=True)
    coded = [_coded(cells.text(name)) for name in fields.parties]
    parties = {f"party{place}": codes for place, (codes, _) in enumerate(coded)} or {PAYEE: nothing.cast(pl.UInt32)}
    seconds = cells.times[fields.time] if fields.time else nothing.cast(pl.Float64)
    if fields.time_of_day:
        seconds += cells.times[fields.time_of_day].fill_null(0) % DAY
    texts = {"name": next(iter(fields.parties), None), "document": fields.document}
    columns = {
        **parties,
        "moment": seconds.floor().cast(pl.Int64),
        "cents": _cents(cells, fields),
        **{key: cells.text(name) if name else nothing.cast(pl.String) for key, name in texts.items()},
        "item": cells.hashes(fields.item) if fields.item else nothing.cast(pl.UInt64),
        "quantity": cells.numbers[fields.quantity].abs() if fields.quantity else nothing.cast(pl.Float64),
    }
    rows = pl.DataFrame(columns).with_row_index("row").filter(pl.col("cents") != 0)
    if not rows.height:
        raise OddrowError(
            f"{cells.name}, column {quoted(fields.amount)}: there is no amount but 0; name another with --amount"
        )
    rows = rows.with_columns(day=(pl.col("moment") // DAY).cast(pl.Int32), second=(pl.col("moment") % DAY))
    entries, lines = _entries(rows, list(parties))
    entries = entries.with_columns(reversed=pl.col("id").is_in(_reversed(entries).implode()))
    series = pl.struct(PAYEE, "cents", "reversed").hash()
    entries = entries.with_columns(series=series).with_columns(
        times=pl.len().over("series").cast(pl.Int64), is_first=pl.col("series").is_first_distinct()
    )
    routine, prices = (pl.col("id").is_in(ids.implode()) for ids in _repeats(entries))
    entries = entries.with_columns(routine=routine, price=prices).drop("series")
    return Ledger(cells, fields, entries, lines, tuple(names for _, names in coded), scan)


def _cents(cells: Cells, fields: Fields) -> pl.Series:
    amounts = cells.numbers[fields.amount]
    if fields.credit:
        amounts = amounts.abs().fill_null(0) - cells.numbers[fields.credit].abs().fill_null(0)
    if fields.is_unit_price and fields.quantity:
        amounts = amounts * cells.numbers[fields.quantity]
    sign = -1 if (amounts < 0).sum() > 2 * (amounts > 0).sum() else 1  # as on a bank statement
    return (amounts * (100 * sign)).round().cast(pl.Int64, strict=False)


def _coded(text: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
    spellings = text.drop_nulls().rename("name").value_counts().with_columns(key=name_key(pl.col("name")))
    spellings = spellings.sort("key", "count", "name", descending=[False, True, False])
    spellings = spellings.with_columns(code=pl.col("key").rle_id().cast(pl.UInt32))
    codes = spellings["code"].gather(text.cast(pl.Enum(spellings["name"])).to_physical())
    return codes, spellings.filter(pl.col("code").is_first_distinct()).select("key", "name")


def _entries(rows: pl.DataFrame, parties: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    kept = [*parties, "day", "second", "cents", "name", "document"]
    of_lines = ["row", "id", "cents", "item", "quantity"]
    invoice = [PAYEE, "day", "document"]
    numbered = rows.filter(pl.col("document").is_not_null())
    n_invoices = numbered.select(pl.struct(invoice).hash().n_unique()).item()
    if n_invoices < (1 - _LINES_SHARE) * numbered.height:
        rows = rows.sort(*invoice, "second", "cents", *parties[1:], "name", "item", "quantity")
        is_first = (pl.struct(invoice).rle_id().diff() != 0).fill_null(True) | pl.col("document").is_null()
        rows = rows.with_columns(id=(is_first.cum_sum() - 1).cast(pl.UInt32))
        cells = (pl.col(name).sum() if name == "cents" else pl.col(name).first() for name in kept)
        return rows.group_by("id", maintain_order=True).agg(cells), rows.select(of_lines)
    rows = rows.sort(PAYEE, "moment", "cents", *parties[1:], "document", "name", "item", "quantity").with_row_index(
        "id"
    )
    return rows.select("id", *kept), rows.select(of_lines)


def _reversed(entries: pl.DataFrame) -> pl.Series:
    """Each credit cancels one payment of the same size to the same payee: those nearest to a credit, earlier first."""
    keys = ["payee", "size"]
    sized = entries.select("id", "cents", payee=pl.col(PAYEE).cast(pl.Int64).fill_null(-1), size=pl.col("cents").abs())
    sized = sized.with_columns(day=entries["day"].fill_null(0))
    credits = sized.filter(pl.col("cents") < 0)
    paid = (
        sized.filter(pl.col("cents").is_in(credits["size"].implode()))
        .join(credits.group_by(keys).len("n_credits"), on=keys)
        .sort("day", "id")
    )
    dates = credits.select(*keys, credited="day").sort("credited")
    paid = paid.join_asof(
        dates, left_on="day", right_on="credited", by=keys, strategy="nearest", check_sortedness=False
    )
    paid = paid.sort(pl.col("day") > pl.col("credited"), (pl.col("day") - pl.col("credited")).abs(), "id")
    cancelled = paid.filter(pl.int_range(pl.len()).over(keys) < pl.col("n_credits"))
    return pl.concat([cancelled["id"], credits.join(cancelled, on=keys, how="semi")["id"]])


def _repeats(entries: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """The ids of routine payments, and of prices: of one amount to one payee, on a schedule or on many days."""
    paid = entries.lazy().filter(pl.col("cents") > 0, ~pl.col("reversed"), pl.col("times") >= 3).drop_nulls("day")
    found = []
    # A subscription of many cardholders is regular for each of them, though not for the payee.
    for keys in [[PAYEE, "cents"], *([PAYEE, name, "cents"] for name in entries.select("^party[1-9]$").columns)]:
        series = paid.select("id", "day", series=pl.struct(keys).hash()).filter(pl.len().over("series") >= 3)
        gaps = series.select("series", "day").unique().sort("series", "day")
        gaps = gaps.with_columns(gap=pl.col("day").diff()).filter(pl.col("series") == pl.col("series").shift())
        gaps = gaps.with_columns(period=pl.col("gap").quantile(0.5, "lower").over("series"))
        slack = 1 + (pl.col("period") / 8).clip(0, 6)  # months differ in length, and weekends move a payment
        is_steady = ((pl.col("gap") - pl.col("period")).abs() <= slack) & (pl.col("period") >= _SHORTEST_PERIOD)
        steady = (
            gaps.with_columns(steady=is_steady)
            .group_by("series")
            .agg(pl.col("steady").sum(), n=pl.len(), span=pl.col("gap").sum())
        )
        is_routine = (pl.col("steady") >= 2) & (pl.col("steady") >= 0.6 * pl.col("n"))
        is_price = (pl.col("n") >= 3) & (pl.col("span") > 2 * _SHORTEST_PERIOD)
        flags = steady.select("series", routine=is_routine, price=is_price)
        found.append(series.join(flags, on="series"))
    flagged = pl.concat(found).collect()
    return flagged.filter("routine")["id"], flagged.filter("price")["id"]
