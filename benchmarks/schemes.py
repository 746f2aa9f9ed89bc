"""Plants schemes in a ledger, as a careless clerk or a dishonest buyer would leave them.

Every scheme is material: its payments are among the largest twentieth of the ledger's.
"""

import datetime
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from benchmarks.honest_ledger import company_name

Row = dict[str, Any]
_LIMITS = [500, 1000, 2500, 5000, 10_000, 25_000]


@dataclass(frozen=True)
class Book:
    """A ledger, and what its columns are. With ``quantity``, ``amount`` is a unit price and rows are invoice lines."""

    frame: pl.DataFrame
    amount: str
    time: str
    payee: str
    buyer: str | None = None
    document: str | None = None
    quantity: str | None = None
    derived: tuple[str, ...] = ()  # columns that move with the amount, such as the tax


@dataclass
class Planter:
    """Collects planted rows. ``schemes`` holds each scheme's kind, manner and row numbers, counted from 1."""

    book: Book
    rng: np.random.Generator
    added: list[Row] = field(default_factory=list)
    schemes: list[tuple[str, str, list[int]]] = field(default_factory=list)

    def __post_init__(self) -> None:
        book = self.book
        money = pl.col(book.amount) * (pl.col(book.quantity) if book.quantity else 1)
        rows = book.frame.with_row_index("row").with_columns(money=money).filter(pl.col("money") > 0)
        keys = [book.payee, book.document] if book.quantity else [book.payee, "row"]
        self.payments = (
            rows.drop_nulls(book.payee).group_by(keys, maintain_order=True).agg(pl.col("money").sum(), rows="row")
        )
        self.material = float(self.payments["money"].quantile(0.95))
        self.limit = next(limit for limit in _LIMITS if limit >= self.material)
        self.moments = book.frame[book.time].drop_nulls().sort()

    def ledger(self) -> pl.DataFrame:
        return pl.concat([self.book.frame, pl.DataFrame(self.added, self.book.frame.schema)])

    def duplicate(self) -> None:
        """A payment made again within a month, perhaps keyed differently."""
        book, rng = self.book, self.rng
        large = self.payments.filter(pl.col("money") >= self.material)
        originals = large["rows"][int(rng.integers(len(large)))].to_list()
        copies = [book.frame.row(row, named=True) for row in originals]
        is_named = any(character.isalpha() for character in str(copies[0][book.payee]))
        manner = str(rng.choice(["exact", *["name"] * is_named, *["number"] * bool(book.document)]))
        changes = {book.time: self._open_day(copies[0][book.time], int(rng.choice([1, 2, 3, 5, 8, 13, 20, 26])))}
        if manner == "name":
            changes[book.payee] = _respelt_name(copies[0][book.payee], rng)
        if manner == "number":
            changes[book.document] = _respelt_number(copies[0][book.document], rng)
        self._plant("duplicate", manner, [copy | changes for copy in copies])

    def split(self) -> None:
        """One purchase from a real vendor, entered as two to five parts under the limit within a few days."""
        rng, model = self.rng, self._model_row()
        count, manner = int(rng.integers(2, 6)), str(rng.choice(["tight", "loose", "equal"]))
        shares = rng.uniform(0.8 if manner == "loose" else 0.93, 0.999, 1 if manner == "equal" else count)
        days = np.sort(rng.integers(rng.choice([1, 3, 5]), size=count))
        parts = [
            self._row(model, share * self.limit, self._open_day(model[self.book.time], int(day)), number)
            for share, day, number in zip(np.resize(shares, count), days, self._numbers(count, 3), strict=True)
        ]
        self._plant("split", manner, parts)

    def vendor(self, count: int) -> None:
        """An invented vendor. It always starts late and is paid well, and has some of the other marks."""
        book, rng, model = self.book, self.rng, self._model_row()
        manner = str(rng.choice(["round", "near limit", "steady", "made up"]))
        amounts = {
            "round": np.ceil(rng.uniform(1, 4, count) * self.material / 100) * 100,
            "near limit": rng.uniform(0.88, 0.999, count) * self.limit,
            "steady": rng.normal(1, 0.08, count) * self.material * rng.uniform(1.5, 6),
            "made up": rng.uniform(1, 5, count) * self.material,
        }[manner]
        known = book.frame[book.payee].drop_nulls()
        if known.dtype.is_integer() or known[0].isdecimal():
            name = pl.Series([known.cast(pl.Int64).max() + 1 + len(self.schemes)]).cast(known.dtype)[0]
        else:
            name = company_name(rng)
        first = int(len(self.moments) * rng.uniform(0.3, 0.8))
        moments = self.moments.gather(np.sort(rng.integers(first, len(self.moments), count)))
        numbers = self._numbers(count, int(rng.choice([1, 1, 3, 400])))
        rows = [self._row(model | {book.payee: name}, *cells) for cells in zip(amounts, moments, numbers, strict=True)]
        self._plant("party", manner, rows)

    def off_hours(self) -> None:
        """A few postings for one party at night, or on the emptiest weekday. Not every ledger leaves room for them."""
        rng, model = self.rng, self._model_row()
        weekdays = np.bincount(self.moments.dt.weekday().to_numpy() - 1, minlength=7)
        manners = ["night"] * (self.moments.dtype == pl.Datetime) + ["closed day"] * int(
            weekdays.min() < 0.02 * weekdays.max()
        )
        if not manners:
            return
        manner, rows = str(rng.choice(manners)), []
        for number in self._numbers(int(rng.integers(1, 9)), 50):
            moment = self._open_day(model[self.book.time], int(rng.integers(40)))
            if manner == "night":
                moment = moment.replace(hour=int(rng.choice([23, 0, 1, 2, 3, 4])), minute=int(rng.integers(1, 60)))
            else:
                moment -= datetime.timedelta(days=int(moment.weekday() - weekdays.argmin()) % 7)
            rows.append(self._row(model, self.material * rng.uniform(1, 4), moment, number))
        self._plant("calendar", manner, rows)

    def favourite_figure(self) -> None:
        """Made-up amounts spread over real vendors: one amount again and again, or the same two leading digits."""
        rng = self.rng
        manner, size = str(rng.choice(["one amount", "leading digits"])), self.material * rng.uniform(1, 4)
        unit = 10 ** (np.floor(np.log10(size)) - 1)
        count = int(rng.integers(15, 50) if manner == "one amount" else rng.integers(60, 150))
        amounts = np.full(count, size) if manner == "one amount" else (size // unit + rng.random(count)) * unit
        models = [self._model_row() for _ in range(count)]
        rows = [
            self._row(model, amount, model[self.book.time], self._numbers(1, 1)[0])
            for model, amount in zip(models, amounts, strict=True)
        ]
        self._plant("digits", manner, rows)

    def _plant(self, kind: str, manner: str, rows: list[Row]) -> None:
        first = self.book.frame.height + len(self.added) + 1
        self.schemes.append((kind, manner, list(range(first, first + len(rows)))))
        self.added += rows

    def _model_row(self) -> Row:
        return self.book.frame.row(self.payments["rows"][int(self.rng.integers(len(self.payments)))][0], named=True)

    def _row(self, model: Row, money: float, moment: Any, number: str) -> Row:
        book = self.book
        row = model | {book.time: moment, book.amount: round(float(money), 2)}
        if book.quantity:  # the product keeps its price
            price = model[book.amount]
            row |= {book.amount: price, book.quantity: max(1, int(money / price))}
        for name in book.derived:
            row[name] = model[name] and round(model[name] * money / model[book.amount], 2)
        return row | ({book.document: number} if book.document else {})

    def _numbers(self, count: int, widest_step: int) -> list[str]:
        numbers = self.rng.integers(600_000, 990_000) + np.cumsum(self.rng.integers(1, widest_step + 1, count))
        return list(map(str, numbers))

    def _open_day(self, moment: Any, days: int) -> Any:
        """The same time of day, on the first day with postings that is at least ``days`` later."""
        place = self.moments.search_sorted(moment + datetime.timedelta(days=days))
        later = self.moments[min(place, len(self.moments) - 1)]
        return datetime.datetime.combine(later, moment.time()) if isinstance(moment, datetime.datetime) else later


def plant(book: Book, seed: int) -> Planter:
    """Ten duplicates, ten splits, three invented vendors, five runs of off-hours postings and two favourite figures."""
    planter = Planter(book, np.random.default_rng(seed))
    for _ in range(10):
        planter.duplicate()
        planter.split()
    for count in planter.rng.integers(10, 60, 3):
        planter.vendor(int(count))
    for _ in range(5):
        planter.off_hours()
    for _ in range(2):
        planter.favourite_figure()
    return planter


def _respelt_name(name: str, rng: np.random.Generator) -> str:
    place = int(rng.integers(1, max(2, len(name) - 1)))
    spellings = [
        name.upper() + ".",
        name + " Limited",
        "The " + name,
        name[:place] + name[place + 1 :],
        name[: place - 1] + name[place : place + 1] + name[place - 1] + name[place + 1 :],
        name.replace(" ", "", 1) + ",",
        name.rsplit(" ", 1)[0] if name.count(" ") > 1 else name + " uk",
    ]
    return str(rng.choice(spellings))


def _respelt_number(number: str, rng: np.random.Generator) -> str:
    middle = len(number) // 2
    spellings = [
        number + "A",
        number + "-1",
        number + " COPY",
        "INV " + number,
        "00" + number,
        number[:middle] + "-" + number[middle:],
        number.replace("0", "O", 1) if "0" in number else number + ".",
        number[: middle - 1] + number[middle : middle + 1] + number[middle - 1] + number[middle + 1 :],
    ]
    return str(rng.choice(spellings))
