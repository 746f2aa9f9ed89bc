"""Weighs one column's cells. A column that is mostly figures or dates is read as such, or a message says why not."""

import dataclasses
import functools
import re
from collections import Counter
from collections.abc import Callable

import numpy as np
import polars as pl

from oddrow.columns.census import MAX_DISTINCT, Census
from oddrow.columns.column import Column, shown_decimals
from oddrow.columns.guesses.categories import FEW, MANY, category, guess_names, most
from oddrow.columns.guesses.codes import are_codes, is_flat
from oddrow.columns.schema import FEW_UNREADABLE, Unused, are_many
from oddrow.errors import OddrowError
from oddrow.runtime import progress
from oddrow.tables.cells.ambiguity import seen_convention
from oddrow.tables.cells.locales import is_currency, language_of, unit_name
from oddrow.tables.cells.numbers import DECIMAL_MARK, Amount, amount_form, is_complete, stated_mark
from oddrow.tables.cells.shapes import forms_of, shape_of
from oddrow.tables.cells.times import DATE_ORDER, DAY, is_epoch_count, moment_form, parse_times, times_from_numbers
from oddrow.tables.cells.words import LABEL_HINTS, NO_VALUE, Hint, category_key, fold, name_key, speaks_of_time
from oddrow.tables.cells.zones import find_zone, on_clock
from oddrow.tables.table import HEAD_ROWS, Table
from oddrow.text.escaping import quoted

_RECENT = (9e8, 2.2e9)  # 1998 to 2039, in epoch seconds
_UNNAMED = re.compile(r"x\d+")  # an array's columns are features that someone has prepared
_PERSONAL = re.compile(r"[\d ]*[*x•#]{4}[*x•# -]*\d{3,4}|\d{4}(?:[ -]\d{4}){3}|[^@ ]+@[^@ ]+\.[a-z]+|\+\d[\d ]{8,}")
_DURATION = re.compile(r"(?!.*(?:date|stamp))(?:.+time.*|time.+)")  # response time, time spent
_LETTERED = re.compile(r"(?i)[a-z]+[\W_]?\d[\d.]*|\d+[\W_]?[a-z]+")  # C536379, V45.1 and 85123A are no slips
_DAY_AND_MONTH = re.compile(r"(?i)\d\d?[-/]\d\d?|\d\d?\.\d\d?\.|\d\d?\.?[- ][a-z]{3,9}|[a-z]{3}[- ]\d\d?")
_SLIP = re.compile(r"(?i)\d+[oilx]\d*")
_MONEY_OR_DATE = re.compile(
    r"(?i)(?:\D{0,12}[^\w.])?\d[\d,' ]*[.,]\d\d(?:[^\d.,]\D{0,15})?"
    r"|(?:\d\d?[-/. ]+(?:\d\d?|[^\W\d]+)[-/. ]+(?:19|20)\d\d|(?:19|20)\d\d[-/.]\d\d[-/.]\d\d)"
    r"(?:[ t]\D{0,4}[\d\W]+\D{0,4})?"
)

# The role, and the values if the guess had to read them.
Guess = tuple[Column | Unused, pl.Series | None]


@dataclasses.dataclass
class Evidence:
    """One column under inspection. ``role`` is the user's choice, if they made one."""

    table: Table
    census: Census
    cells: pl.Series
    hint: Hint
    role: str = ""
    merged: bool = False
    plain: pl.Series | None = None  # text cells as parsed by cast_plain
    units: Column | None = None  # once guessed: the category of a number's currencies or units, if it mixes them

    @property
    def name(self) -> str:
        return self.cells.name.strip()

    def guess(self) -> Guess:
        dtype = self.cells.dtype
        if self.role == "category":
            counts = self._counts if self._counts is not None else self.cells.rename("cell").value_counts(sort=True)
            return category(self.name, counts.head(MAX_DISTINCT)), None
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            return Unused(self.name, "text", "lists, objects or bytes"), None
        if dtype.is_temporal() and self.role in ("", "time"):
            return self._time(Column(self.name, "time", clock="datetime"), parse_times(self.table, self.cells))
        if dtype == pl.Boolean or dtype.is_temporal() or self.role == "boolean":
            return Column(self.name, self.role or "boolean"), None
        if dtype != pl.String or (self.plain is not None and is_complete(self.cells, self.plain)):
            return self._numbers(
                Column(self.name, "number"), self.cells.cast(float) if self.plain is None else self.plain
            )
        return self._text()

    @functools.cached_property
    def _counts(self) -> pl.DataFrame | None:
        return self.census.counts(self.cells.name, self.merged)

    @functools.cached_property
    def _sample(self) -> pl.Series:
        """Filled cells of random rows, since even steps through a sorted table never meet a value twice."""
        cells = self.cells.drop_nulls()
        return cells[np.random.default_rng(0).choice(len(cells), min(len(cells), 10 * HEAD_ROWS), replace=False)]

    def _names(self) -> Guess:
        return guess_names(self.name, self.hint, self._sample, lambda: self._counts), None

    def _text(self) -> Guess:
        sample = [cell for cell in self._sample.head(200) if fold(cell) not in NO_VALUE]
        if len(sample) < 10 and len(self.cells) > 200:  # nearly all "NA": look at the rest
            sample = [cell for cell in self.cells.drop_nulls().unique().sort().head(200) if fold(cell) not in NO_VALUE]
        if not self.role and most(sample, lambda cell: len(cell) < 200 and _PERSONAL.fullmatch(fold(cell))):
            self.hint = "personal"
            return self._names()
        # Under a name such as sort code or version, 20-10-58 and 10.12.10 are no dates.
        is_coded = self.hint in ("code", "personal", "owner", "account") and not speaks_of_time(self.name)
        is_coded = is_coded and most(sample, re.compile(r" *\d+[-. ]\d+(?:[-. ]\d+)? *").fullmatch)
        lacks_year = most(sample, _lacks_year)
        guess = None
        if self.role == "time" or (not self.role and not is_coded and _mostly(sample, DATE_ORDER.reads)):
            guess = self._text_times(sample)
        if not guess and (self.role or (_mostly(sample, lambda cell: amount_form(shape_of(cell))) and not lacks_year)):
            guess = self._text_numbers()
        if guess or self.role:
            return guess or (Column(self.name, self.role, clock="datetime" if self.role == "time" else ""), None)
        column, _ = self._names()
        if self.hint in LABEL_HINTS or (isinstance(column, Column) and len(column.categories) <= FEW):
            return column, None
        # A scan that passed over the amounts would look complete and miss what matters most.
        if 2 * len(figures := [cell for cell in sample if _MONEY_OR_DATE.fullmatch(cell.strip())]) > len(sample):
            where, cell = self._first(figures)
            if isinstance(column, Unused):
                raise OddrowError(
                    f"{where}: {quoted(cell)} is not a number or a time; rewrite the column or --ignore it"
                )
            self._note(figures, "is not a number or a time, so the column is used as a category")
        elif lacks_year or most(sample, re.compile(r"\d+:\d\d(?::\d\d)?").fullmatch):
            self._note(sample, "is no complete date or time of day, so the column is not read as times")
        return column, None

    def _text_times(self, sample: list[str]) -> Guess | None:
        forms = filter(None, map(moment_form, map(shape_of, sample)))
        language = language_of({form.month_name for form in forms} - {""})
        column = Column(self.name, "time", clock="datetime", language=language)
        parsed = parse_times(self.table, self.cells, dilemma=column.spelling)
        if not parsed.count():
            return None
        fitted = self._with_strangers(column, parsed)
        return self._time(fitted, parsed) if fitted else self._names()

    def _text_numbers(self) -> Guess | None:
        odd = self.cells if self.plain is None else self.cells.filter(self.plain.is_null())
        forms, places = forms_of(odd, amount_form)
        counts = dict(zip(forms, np.bincount(places + 1, minlength=len(forms) + 1)[1:].tolist(), strict=True))
        n_figures = sum(counts.values()) + (0 if self.plain is None else self.plain.count())
        n_labels = sum(count for form, count in counts.items() if form.is_label and not self._is_money(form))
        if self.hint in LABEL_HINTS:  # the version v1.2, the type 4G
            n_labels += sum(n for form, n in counts.items() if form.is_glued and len(form.unit) == 1 > form.is_sure)
        if not self.role and 2 * n_labels > n_figures:
            return None
        sides = Counter(form.side for form in forms)
        only_debits = sides["d"] and not sides["c"] and sum(n for form, n in counts.items() if form.side) < n_figures
        column = Column(self.name, "number", units=_units(counts, n_figures), negative="d" if only_debits else "c")
        parsed = column.parse(self.table, self.cells, plain=self.plain)
        if not self.role and are_many(n_figures - parsed.count(), 10 * n_figures, floor=0):
            return None  # most of the figures stand beside words of all kinds, as in addresses
        if not parsed.count():
            return None
        if not (fitted := self._with_strangers(column, parsed)):
            return self._names()
        units = Counter[str]()
        for form, count in counts.items():
            units[form.unit if column.knows(form) else ""] += count
        fitted = dataclasses.replace(fitted, percent=2 * sum(n for f, n in counts.items() if f.is_percent) > n_figures)
        guess = self._numbers(fitted, parsed, has_unit=2 * (units.total() - units[""]) > n_figures)
        if guess[0].role == "number":
            self.units = self._units_beside(units)
        return guess

    def _units_beside(self, units: Counter[str]) -> Column | None:
        if len(units := Counter({unit: count for unit, count in units.items() if unit})) < 2:
            return None
        counts = [count * self.census.n_rows // self.table.n_rows for count in units.values()]
        name = f"{self.name} {'currency' if most(units, is_currency) else 'unit'}"
        column = category(name, pl.DataFrame({"cell": map(unit_name, units), "count": counts}))
        return column if len(column.categories) > 1 else None

    def _is_money(self, form: Amount) -> bool:
        """R120 is rand under a name such as price, and otherwise a code."""
        return self.hint == "quantity" and is_currency(form.unit)

    def _with_strangers(self, column: Column, parsed: pl.Series) -> Column | None:
        """The column with the words, such as "pending", that stand for empty in it; None if it holds names."""
        left = self.cells.filter(parsed.is_null()).drop_nulls().rename("cell").value_counts()
        strangers = {cell: count for cell, count in left.iter_rows() if column.unparsed(cell) == np.inf}
        census = None if self.table.is_whole else self.census.words(self.cells.name, self.merged)
        found = Counter[str]()
        for cell, count in (left if census is None else census).iter_rows():
            if column.unparsed(cell) == np.inf and not re.search(r"(?i)\d|^\s*[+-]?inf(?:inity)?\s*$", cell):
                found[fold(cell)] += count
        words = tuple(sorted(sorted(found, key=lambda word: (-found[word], word))[:FEW]))
        garbled = {cell: count for cell, count in strangers.items() if fold(cell) not in words}
        if strangers and not self.role and self._are_names(column, parsed, strangers, garbled):
            return None
        if n_words := sum(map(found.__getitem__, words)):
            more = f", like {n_words - 1:,} other cell{'s' * (n_words > 2)}" * (n_words > 1)
            shown = [cell for cell in strangers if cell not in garbled] or list(words)
            self._note(shown, f"is not a {column.role} and counts as empty{more}")
        return dataclasses.replace(column, placeholders=words)

    def _are_names(self, column: Column, parsed: pl.Series, strangers: dict[str, int], garbled: dict[str, int]) -> bool:
        """Whether the cells that were not parsed, of which the ``garbled`` are no words for empty, belong there."""
        n_garbled, n_filled = sum(garbled.values()), parsed.count() + (n_strangers := sum(strangers.values()))
        is_whole = column.role == "number" and parsed.eq(parsed.floor()).sum() > 0.9 * parsed.count()
        n_values, is_regular = parsed.n_unique(), n_garbled > FEW_UNREADABLE
        if n_values + len(strangers) <= min(MANY, n_filled / 3) and len(strangers) > n_values / 5:  # 1, 2, 3+ and none
            return is_regular or (is_whole and are_many(n_strangers, n_filled, floor=0))
        if column.role == "time" or self.hint == "quantity":
            return False
        if self.hint in LABEL_HINTS:
            return is_whole or is_regular
        is_lettered = most(garbled, _LETTERED.fullmatch) and (is_whole or most(garbled, lambda cell: cell[0].isalpha()))
        is_mixed = is_whole and (self.hint in ("party", "numbered") or are_many(n_garbled, n_filled))
        if not is_regular or most(garbled, _SLIP.fullmatch) or not (is_lettered or is_mixed):
            return False
        if not self.hint and isinstance(self._names()[0], Unused):
            self._note(list(garbled), "is not a number, so the column is taken for codes and not used")
        return True

    def _first(self, cells: list[str]) -> tuple[str, str]:
        """Where the first of these cells is, and which it is. A sample may lack them all."""
        if not len(rows := self.cells.is_in(pl.Series(cells).implode()).arg_true()):
            return f"{self.table.name}, column {quoted(self.name)}", cells[0]
        return self.table.where(self.cells.name, rows[0]), self.cells[rows[0]]

    def _note(self, cells: list[str], what: str) -> None:
        where, cell = self._first(cells)
        progress.listener().note(f"{where}: {quoted(cell)} {what}")

    def _numbers(self, column: Column, parsed: pl.Series, has_unit: bool = False) -> Guess:
        numbers = parsed.to_numpy()
        known = parsed if self.cells.dtype != pl.String or is_complete(self.cells, parsed) else None
        if not len(finite := numbers if (is_finite := np.isfinite(numbers)).all() else numbers[is_finite]):
            return (column, known) if self.role or np.isinf(numbers).any() else (Column(self.name, "category"), None)
        sample, origin = finite[:: len(finite) // HEAD_ROWS | 1], self.table.origin
        if self.role != "number" and not has_unit and self._are_times(finite, sample):
            zone = "UTC" if most(is_epoch_count(sample), bool) else ""
            timed = Column(self.name, "time", clock="datetime", zone=zone, placeholders=column.placeholders)
            return self._time(timed, pl.Series(parsed.name, times_from_numbers(numbers), nan_to_null=True))
        mark = stated_mark(self.table) if origin.separator or self.cells.dtype == pl.String else ""
        mark = seen_convention(self.table, parsed.name, DECIMAL_MARK) or mark
        column = dataclasses.replace(column, decimals=shown_decimals(sample[:, None])[0], convention=mark)
        if has_unit or column.percent or not (_is_whole(sample) and _is_whole(finite)):
            return column, known
        low, high = float(finite.min()), float(finite.max())
        if not self.role:
            if high <= 1 and (low == 0 or (low == 1 and self.hint not in ("personal", "key"))):
                return Column(self.name, "boolean", decimals=0, placeholders=column.placeholders), None
            is_counter = self.hint not in ("time", "quantity") and _counts_rows(numbers, sample, high - low)
            if is_counter and (self.table.is_whole or self._counts is None or self._counts["count"].max() == 1):
                return Unused(self.name, "identifier", "a row counter"), None
            if self.hint not in (*LABEL_HINTS, "account") and self._are_codes(finite, sample):
                self.hint = "personal" if low >= 1e14 else "key"  # as long as a card number
            if self.hint in (*LABEL_HINTS, "account"):
                return self._names()
        if max(-low, high) > 2**53 and high - low < 2**52 and abs(low) < 2**62 and not self.cells.dtype.is_float():
            step = 2 ** int(high - low).bit_length()  # so that most samples of the column agree on it
            return dataclasses.replace(column, offset=int(low) // step * step), None
        return column, known

    def _are_codes(self, numbers: np.ndarray, sample: np.ndarray) -> bool:
        origin = self.table.origin
        head = self.cells if origin.head is None else origin.head.get_column(self.cells.name)
        padded = 0.0
        if head.dtype == pl.String and len(head := head.drop_nulls().head(HEAD_ROWS)):
            if head.str.contains(r"[0-9][,.'][0-9]{3}|[0-9][.,][0-9]{2}$").any():  # nobody writes a code as 1,200
                return False
            n_padded = int(head.str.contains(r"^ *0[0-9]{2,} *$").sum())
            padded = n_padded / len(head) if n_padded > max(1, len(head) / 50) else 0  # one 0450 is a slip
        is_plain = self.hint == "time" or _UNNAMED.fullmatch(self.name) or np.abs(sample).max() > 1e20
        if not padded and (is_plain or (self.hint != "party" and np.median(sample) < 100)):
            return False
        if self._counts is None:
            return are_codes(
                *np.unique(numbers[:: len(numbers) // MAX_DISTINCT + 1], return_counts=True), self.hint, padded
            )
        cell = pl.col("cell").cast(pl.String).str.replace_all(" ", "").cast(pl.Float64, strict=False)
        counts = self._counts.group_by(cell).sum().filter(pl.col("cell").is_finite()).sort("cell")
        return len(counts) > 0 and are_codes(counts["cell"].to_numpy(), counts["count"].to_numpy(), self.hint, padded)

    def _are_times(self, numbers: np.ndarray, sample: np.ndarray) -> bool:
        """Whether these are dates in one of the usual counts. 20240113 tells by itself, and 46327.38 by its spread."""
        is_named = "time" in (self.role, self.hint)
        if not is_named and (
            self.hint not in ("", "numbered") or _UNNAMED.fullmatch(self.name) or np.median(sample) < 30_000
        ):
            return False
        if not len(sample := np.sort(sample[sample != 0])):
            return False
        seconds, middle = times_from_numbers(sample), sample[len(sample) // 2]
        is_compact = middle > 1e7 and not is_epoch_count(middle)
        fits = (seconds > (-2.3e9 if is_compact else _RECENT[0])) & (seconds < _RECENT[1])  # birthdays go back to 1900
        n_misfits = len(sample) - np.count_nonzero(fits | (sample == 99991231))
        if not fits.any() or are_many(n_misfits, len(sample), floor=int(len(sample) > FEW)):
            return False
        span = np.ptp(seconds[fits])
        if is_compact:
            return is_named or (len(sample) > 2 and _is_whole(sample))
        if is_named:
            is_duration = middle < 1e5 and _DURATION.fullmatch(name_key(self.name))
            return not is_duration and not (middle > 2**53 and span < 60)  # seconds would not tell those apart
        # A few years, evenly filled, since 2010. Amounts that stay within 3% of their size would make a bell.
        is_short = DAY <= span < 6 * 365 * DAY and seconds[0] > 1.26e9 and np.ptp(numbers) < 2 * np.ptp(sample)
        return bool(
            is_short
            and not n_misfits
            and len(sample) >= FEW / 2
            and is_flat(sample)
            and (middle > 1e5 or (sample % 10).any())
        )

    def _time(self, column: Column, parsed: pl.Series) -> Guess:
        zone = column.zone or find_zone(self.cells, parsed.to_numpy())
        parsed = on_clock(self.cells, parsed, zone)
        if not len(seconds := parsed.drop_nulls().to_numpy()):
            return Column(self.name, "category"), None
        of_day = seconds.min() >= -DAY and seconds.max() <= 2 * DAY
        of_days = _is_whole(seconds[:HEAD_ROWS] / DAY) and _is_whole(seconds / DAY)
        clock = "time" if of_day else "date" if of_days else "datetime"
        order = DATE_ORDER.stated(self.table.origin.options) or seen_convention(self.table, parsed.name, DATE_ORDER)
        column = dataclasses.replace(column, clock=clock, zone=zone, convention=order)
        return column, parsed if is_complete(self.cells, parsed) else None


def may_be_times(sample: np.ndarray) -> np.ndarray:
    """For each column, whether its numbers are large enough to count days or seconds to a recent date."""
    return np.fmin.reduce(np.where(sample == 0, np.inf, sample), axis=0) > 30_000


def _units(counts: dict[Amount, int], n_figures: int) -> tuple[str, ...]:
    """The units that a column is full of. A rare one is a slip, and many different ones are just words."""
    units = Counter[str]()
    for form, count in counts.items():
        units[category_key(form.unit)] += 0 if form.is_sure else count
    units = +units
    if (len(units) > FEW and n_figures < FEW * len(units)) or not are_many(units.total(), n_figures, floor=1):
        return ()
    # Letters stuck to numbers make codes, such as the seats 12A to 12F, unless one of them prevails.
    apart = {category_key(form.unit) for form in counts if not form.is_glued}
    if 2 * max(units.values()) <= n_figures:
        units = Counter({unit: count for unit, count in units.items() if unit in apart or len(unit) > 1})
    return tuple(sorted(unit for unit, count in units.most_common(FEW) if count > 1))


def _counts_rows(numbers: np.ndarray, sample: np.ndarray, span: float) -> bool:
    """Whether the numbers all differ although packed so closely that measurements would repeat."""
    if len(numbers) < 10:
        return len(numbers) > 2 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())
    # Measurements would give about n * n / (2 * span) repeats. This holds for a sample of a counter too.
    if not (span == len(numbers) - 1 or len(numbers) ** 2 > 40 * span) or len(np.unique(sample)) < len(sample):
        return False
    steps = np.diff(numbers)
    return bool((steps if (steps > 0).all() else np.diff(np.sort(numbers))).min() == 1)


def _lacks_year(cell: str) -> bool:
    cell = cell.strip()
    return _DAY_AND_MONTH.fullmatch(cell) is not None and DATE_ORDER.reads(f"{cell} 2000")


def _mostly(cells: list[str], test: Callable[[str], object]) -> bool:
    """Whether most cells pass, or most of the different ones: amounts may be outnumbered by "unknown"."""
    good = set(filter(test, set(cells)))
    return most(cells, good.__contains__) or 2 * len(good) > len(set(cells))


def _is_whole(numbers: np.ndarray) -> bool:
    return not (np.floor(numbers) < numbers).any()
