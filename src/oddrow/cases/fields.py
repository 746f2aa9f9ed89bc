"""Guesses which columns of a table are the amount, the date, the document number and the parties.

The cells decide what a column can be. An English name only chooses among the columns that could.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from oddrow.cases import hints as words
from oddrow.cases.hints import hints
from oddrow.cases.typed_table import DAY, Cells
from oddrow.errors import OddrowError

_SAMPLE = 30_000  # rows that show what a column of numbers is like
_MOST_KEYS = 12  # compared with each other; the rest have fewer values, and are kinds of thing


@dataclass(frozen=True)
class Fields:
    """What the columns of a ledger are, by their names in the table."""

    amount: str
    credit: str | None = None  # subtracted from the amount, where debits and credits have a column each
    quantity: str | None = None
    is_unit_price: bool = False  # the amount is multiplied by the quantity
    item: str | None = None
    time: str | None = None
    time_of_day: str | None = None  # where it has a column of its own
    document: str | None = None
    parties: tuple[str, ...] = ()  # whoever is paid comes first

    def summary(self) -> dict[str, str]:
        """Each field that was found, in words."""
        amount = f"{self.quantity} x {self.amount}" if self.is_unit_price else self.amount
        found = {
            "amount": f"{amount} less {self.credit}" if self.credit else amount,
            "date": " and ".join(filter(None, (self.time, self.time_of_day))),
            "document": self.document,
            "parties": ", ".join(self.parties),
            "item": self.item,
            "quantity": self.quantity,
        }
        return {field: text for field, text in found.items() if text}


def guess_fields(
    cells: Cells, amount: str | None, time: str | None, parties: Sequence[str], document: str | None
) -> Fields:
    """The fields, with a guess for each that is not given."""
    time = time or _time(cells)
    days = None if time is None else (cells.times[time] / DAY).floor()
    named = {*parties, document}
    numbers = {name: values for name, values in cells.numbers.items() if name not in named}
    is_guessed, credit = amount is None, None
    if amount is None:
        amount, credit = _amount(cells.name, numbers, days)
    counts = {name: values for name, values in numbers.items() if name != amount and _could_count(name, values)}
    keys = [name for name in cells.keys if name not in (amount, credit, *named) and not hints(name, words.QUANTITY)]
    keys = sorted(keys, key=lambda name: (-hints(name, words.PARTY), -cells.n_distinct(name)))[:_MOST_KEYS]
    document = document or _document(cells, keys, days)
    keys = [name for name in keys if name != document and cells.n_distinct(name) < 0.9 * cells.n_filled(name)]
    quantity, item, is_unit_price = _pricing(cells, amount, counts, keys, is_guessed)
    keys = [name for name in keys if name != quantity and not (item and _says_the_same(cells, name, item))]
    parties = sorted(parties or _parties(cells, keys), key=lambda name: _payee_first(cells, name))
    has_clock = time is not None and cells.clocks[time] != "date"
    time_of_day = None if has_clock else next((name for name, one in cells.clocks.items() if one == "time"), None)
    return Fields(amount, credit, quantity, is_unit_price, item, time, time and time_of_day, document, tuple(parties))


def _time(cells: Cells) -> str | None:
    def merit(name: str) -> float:
        hint = hints(name, words.POSTED) - 2 * hints(name, words.NOT_POSTED)
        return 4 * round(cells.times[name].count() / cells.n_rows, 1) + hint + (cells.clocks[name] != "date") / 2

    return max((name for name, clock in cells.clocks.items() if clock != "time"), key=merit, default=None)


def _amount(table: str, numbers: dict[str, pl.Series], days: pl.Series | None) -> tuple[str, str | None]:
    """The column that looks most like money; and the credits, if they are kept apart from it."""
    sizes = {name: values.abs().replace(0, None) for name, values in numbers.items()}
    merits = {name: _money_merit(name, values, days) for name, values in sizes.items() if values.count()}
    if not merits:
        raise OddrowError(f"{table} has no column of amounts to audit; name one with --amount, or use oddrow scan")
    filled = {name: sizes[name].count() / len(sizes[name]) for name in merits}
    halves = [name for name in merits if filled[name] < 1][:_MOST_KEYS]
    partners = {
        name: other
        for name in halves
        for other in halves
        if filled[name] + filled[other] > 0.95 and not (sizes[name].is_not_null() & sizes[other].is_not_null()).any()
    }
    best = max(merits, key=lambda name: merits[name] + 3 * (1 if name in partners else filled[name]))
    if best not in partners:
        return best, None
    debit, credit = sorted((best, partners[best]), key=lambda name: (hints(name, "credit"), -filled[name]))
    return debit, credit


def _money_merit(name: str, sizes: pl.Series, days: pl.Series | None) -> float:
    """Money has cents, takes many values over several powers of ten, and does not follow on from the day before."""
    if (step := len(sizes) // _SAMPLE) > 1:  # chosen by what the rows hold, so that their order plays no part
        is_kept = (sizes.hash() ^ (0 if days is None else days.hash(1))) % step == 0
        if sizes.filter(is_kept).count():
            sizes, days = sizes.filter(is_kept), None if days is None else days.filter(is_kept)
    logs = sizes.log10()
    has_cents = (sizes != sizes.floor()).any() and _float(
        ((sizes * 100 - (sizes * 100).round()).abs() < 1e-3).mean()
    ) > 0.9
    variety = math.log(sizes.n_unique()) / math.log(len(sizes) + 1)
    is_running = days is not None and _explained(sizes.rank(), days // 7) > 0.5  # a balance, or a counter
    size = min(_float(logs.median()), 6) / 4  # of net, tax and gross, or of price and total, the largest
    hint = 2 * hints(name, words.AMOUNT) - hints(name, words.PRICE) - 4 * hints(name, words.NOT_AMOUNT)
    return 2 * has_cents + 2 * variety + 4 * min(_float(logs.std()), 0.4) + size - 3 * is_running + hint


def _could_count(name: str, values: pl.Series) -> bool:
    if hints(name, words.QUANTITY):
        return True
    sizes = values.abs().replace(0, None).drop_nulls()
    return sizes.n_unique() >= 5 and (sizes == sizes.floor()).all() and _float(sizes.log10().std()) > 0.15


def _document(cells: Cells, keys: list[str], days: pl.Series | None) -> str | None:
    """A document number has digits, and each is used on one day, for one row or for the lines of one invoice."""

    def could_be(name: str) -> bool:
        distinct, filled = cells.n_distinct(name), cells.n_filled(name)
        if filled < cells.n_rows / 4 or cells.share_matching(name, r"\d") < 0.5 or hints(name, words.PARTY):
            return hints(name, words.INVOICE) and distinct > cells.n_rows / 2
        uses = filled if days is None else cells.n_pairs(name, days)
        is_hinted = hints(name, words.DOCUMENT)
        is_prose = cells.share_matching(name, r"\pL{2} +\pL{2}") > 0.5
        is_own = uses < 1.3 * distinct and (days is None or distinct > days.n_unique() or distinct > 0.9 * filled)
        return not is_prose and (is_own or (is_hinted and uses < 20 * distinct)) and (is_hinted or name in cells.labels)

    def merit(name: str) -> tuple[bool, bool, bool]:
        # A number that never repeats is the row's own, which says nothing about the invoice.
        return hints(name, words.INVOICE), hints(name, words.DOCUMENT), cells.n_distinct(name) < cells.n_filled(name)

    return max(filter(could_be, keys), key=merit, default=None)


def _pricing(
    cells: Cells, amount: str, counts: dict[str, pl.Series], keys: list[str], is_guessed: bool
) -> tuple[str | None, str | None, bool]:
    """The quantity, the item that sets the price, and whether the amount is that price rather than the total."""
    logs = cells.numbers[amount].abs().replace(0, None).log()
    for name in sorted(counts, key=lambda name: not hints(name, words.QUANTITY))[:3]:
        units = counts[name].abs().replace(0, None).log()
        others = [key for key in keys if key != name and not hints(key, words.PARTY)]
        fits = {
            (is_price, key): _spread_within(logs if is_price else logs - units, cells.hashes(key))
            for is_price in (False, True)
            for key in others
        }
        is_named = hints(name, words.QUANTITY) and hints(amount, words.PRICE)
        if not fits:
            return (name, None, True) if is_named and _follows(logs, units) < 0.3 else (None, None, False)
        # A code and its description fit alike; the code is the shorter.
        least = min(fits.values())
        close = (one for one, spread in fits.items() if spread <= 1.2 * least)
        is_price, item = min(close, key=lambda one: (cells.share_matching(one[1], " ") > 0.5, fits[one]))
        prices = logs if is_price else logs - units
        is_set_by_item = fits[is_price, item] < _float(prices.var()) / 2
        if not is_price and is_set_by_item and fits[False, item] < fits[True, item] / 2:
            return name, item, False
        if is_price and (is_named or (is_guessed and fits[True, item] < _float(prices.var()) / 4)):
            return name, item if is_set_by_item else None, True
    return None, None, False


def _parties(cells: Cells, keys: list[str]) -> list[str]:
    """The two likeliest: columns of many repeating values, of which neither just renames the other."""

    def merit(name: str) -> float:
        is_hinted = hints(name, words.PARTY)
        if cells.n_filled(name) < cells.n_rows / 3 or cells.n_distinct(name) < (
            2 if is_hinted else words.FEWEST_PARTIES
        ):
            return -math.inf
        is_card = cells.share_matching(name, r"[*xX•#]{4}\s*\d{3,4}$") > 0.5
        hint = 4 * (is_hinted or is_card) - 5 * hints(name, words.NOT_PARTY) - 3 * (name not in cells.labels)
        return math.log10(cells.n_distinct(name)) + hint

    merits = {name: merit(name) for name in keys}
    ranked = [name for name in sorted(keys, key=lambda name: -merits[name]) if merits[name] > -math.inf]
    chosen: list[str] = []
    for name in [name for name in ranked if merits[name] > 0] or [n for n in ranked if n in cells.labels][:1]:
        twin = next((other for other in chosen if _says_the_same(cells, name, other)), None)
        if twin is None and len(chosen) < 2:
            chosen.append(name)
        elif twin and cells.n_distinct(name) > 0.8 * cells.n_distinct(twin) and _is_name(cells, name, twin):
            chosen[chosen.index(twin)] = name  # a name reads better than a code, and shows a vendor entered twice
    return chosen


def _is_name(cells: Cells, name: str, code: str) -> bool:
    return cells.share_matching(name, r"\d") < 0.5 <= cells.share_matching(code, r"\d")


def _payee_first(cells: Cells, name: str) -> tuple[bool, bool, int]:
    return not hints(name, words.PAYEE), hints(name, words.PERSON), -cells.n_distinct(name)


def _says_the_same(cells: Cells, name: str, other: str) -> bool:
    """Whether ``other`` all but settles ``name``, as a vendor's code does its name or its country."""
    return cells.n_pairs(other, cells.hashes(name)) < 1.5 * cells.n_distinct(other) and (
        cells.n_distinct(other) < cells.n_filled(other) / 2 or cells.n_distinct(name) > 0.8 * cells.n_distinct(other)
    )


def _spread_within(values: pl.Series, groups: pl.Series) -> float:
    """The variance that is left inside the groups."""
    frame = pl.DataFrame({"value": values, "group": groups}).drop_nulls()
    parts = frame.group_by("group").agg(spread=pl.col("value").var(), weight=pl.len() - 1).drop_nulls()
    return (
        round(_float(parts["spread"].dot(parts["weight"])) / _float(parts["weight"].sum()), 9)
        if parts.height
        else math.inf
    )


def _explained(values: pl.Series, groups: pl.Series) -> float:
    return 1 - _spread_within(values, groups) / (_float(values.var()) or math.inf)


def _float(statistic: Any) -> float:
    """A series' statistic, which is None where it has too few values."""
    return float(statistic or 0)


def _follows(first: pl.Series, second: pl.Series) -> float:
    return pl.select(pl.corr(pl.lit(first), pl.lit(second)).fill_nan(0)).item() or 0.0
