"""What a column's cells are. One that is mostly figures or dates is read as such, or a message says why not."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable

import numpy as np
import polars as pl

from oddrow.columns.column import Column
from oddrow.columns.guesses.categories import FEW, MANY, category, most
from oddrow.columns.guesses.codes import is_bell
from oddrow.columns.guesses.evidence import Evidence, Guess
from oddrow.columns.guesses.figures import guess_numbers, guess_times
from oddrow.columns.schema import FEW_UNREADABLE, Unused, are_many
from oddrow.errors import OddrowError
from oddrow.tables.cells.locales import is_currency, language_of, month_number, unit_name
from oddrow.tables.cells.numbers import Amount, amount_form
from oddrow.tables.cells.shapes import forms_of, shape_of
from oddrow.tables.cells.times import DATE_ORDER, moment_form, parse_times
from oddrow.tables.cells.words import LABEL_HINTS, NO_VALUE, Hint, category_key, fold, speaks_of_time
from oddrow.text.escaping import quoted

_PERSONAL = re.compile(r"[\d ]*[*x•#]{4}[*x•# -]*\d{3,4}|\d{4}(?:[ -]\d{4}){3}|[^@ ]+@[^@ ]+\.[a-z]+|\+[1-9][\d ]{8,}")
_LETTERED = re.compile(r"(?i)[a-z]+[\W_]?\d[\d.]*|\d+[\W_]?[a-z]+")  # C536379, V45.1 and 85123A are no slips
_DAY_AND_MONTH = re.compile(r"(?i)\d\d?[-/]\d\d?|\d\d?\.\d\d?\.|\d\d?\.?[- ][^\W\d]{3,9}|[a-z]{3}[- ]\d\d?")
_DURATION_OR_STAMP = re.compile(r"(?i)(?:pt?)?(?:\d+ ?(?:[dhms]|days?|hrs?|mins?|secs?)[t, ]{0,2}){2,4}|\W*date\(.+")
_NO_WORD = re.compile(r"(?i)\d|^\s*[+-]?inf(?:inity)?\s*$")
_SLIP = re.compile(r"(?i)\d+[oilx]\d*")
_DATE = r"\d\d?[-/. ]+(?:\d\d?|[^\W\d]+)[-/. ]+(?:19|20)\d\d|(?:19|20)\d\d[-/.]\d\d[-/.]\d\d"
_FIGURE_OR_DATE = re.compile(rf"(?i)(?:\D{{0,12}}[^\w.])?(?:\d[\d,' ]*[.,]\d+(?![.,]?\d)|{_DATE})(?![-_]\d).{{0,30}}")
_ALONE = re.compile(rf"(?i)\D*\d[\d,' ]*[.,]\d\d\D*|(?:{_DATE})(?:[ t]\D{{0,4}}[\d\W]+\D{{0,4}})?")


def guess(seen: Evidence) -> Guess:
    dtype = seen.cells.dtype
    if seen.role == "category":
        counts = seen.counts if seen.counts is not None else seen.cells.rename("cell").value_counts()
        return category(seen.name, counts), None
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        return Unused(seen.name, "text", "lists, objects or bytes"), None
    if dtype.is_temporal() and seen.role in ("", "time"):
        return guess_times(seen, Column(seen.name, "time", clock="datetime"), parse_times(seen.table, seen.cells))
    if dtype == pl.Boolean or dtype.is_temporal() or seen.role == "boolean":
        return Column(seen.name, seen.role or "boolean"), None
    if dtype != pl.String or seen.is_plain:
        parsed = seen.cells.cast(pl.Float64) if seen.plain is None else seen.plain
        return guess_numbers(seen, Column(seen.name, "number"), parsed)
    return _guess_text(seen)


def _guess_text(seen: Evidence) -> Guess:
    sample = [cell for cell in seen.sample.head(200) if fold(cell) not in NO_VALUE]
    if len(sample) < 10 and len(seen.cells) > 200:  # nearly all "NA": look at the rest
        sample = [cell for cell in seen.cells.drop_nulls().unique().sort().head(200) if fold(cell) not in NO_VALUE]
    if not seen.role and most(sample, lambda cell: len(cell) < 200 and _PERSONAL.fullmatch(fold(cell))):
        seen.hint = "personal"
        return seen.as_names()
    # Under a name such as sort code or version, 20-10-58 and 10.12.10 are no dates.
    is_coded = seen.hint in ("code", "personal", "owner", "account") and not speaks_of_time(seen.name)
    is_coded = is_coded and most(sample, re.compile(r" *\d+[-. ]\d+(?:[-. ]\d+)? *").fullmatch)
    lacks_year = _lack_a_year(sample)
    is_time = seen.role == "time" or (not seen.role and not is_coded and _mostly(sample, DATE_ORDER.reads))
    guess = _text_times(seen, sample) if is_time else None
    if not is_time and not seen.hint and _are_prices(sample):
        seen.hint = "quantity"
    if not is_time and (seen.role or (_mostly(sample, lambda cell: _is_figure(cell, seen.hint)) and not lacks_year)):
        guess = _text_numbers(seen)
    if guess or seen.role:
        return guess or (Column(seen.name, seen.role, clock="datetime" if seen.role == "time" else ""), None)
    column, _ = seen.as_names()
    if seen.hint in LABEL_HINTS or (isinstance(column, Column) and len(column.categories) <= FEW):
        return column, None
    if lacks_year or most(sample, re.compile(r"\d+:\d\d(?::\d\d)?").fullmatch):
        seen.note(sample, "is no complete date or time of day, so the column is not read as times")
    elif 2 * len(figures := [cell for cell in sample if _FIGURE_OR_DATE.fullmatch(cell.strip())]) > len(sample):
        # A scan that passed over the amounts would look complete and miss what matters most. Memos only get a note.
        most_letters = 16 if seen.hint == "quantity" else 8
        is_bare = most(figures, lambda cell: sum(map(str.isalpha, cell)) < most_letters and _ALONE.fullmatch(cell))
        if is_bare and isinstance(column, Unused):
            where, cell = seen.first(figures)
            raise OddrowError(f"{where}: {quoted(cell)} is not a number or a time; rewrite the column or --ignore it")
        seen.note(figures, "is not a number or a time, so the column is not read as either")
    elif most(sample, _DURATION_OR_STAMP.fullmatch) or (isinstance(column, Unused) and _hold_quantities(sample)):
        seen.note(sample, "is not a number or a time, so the column is not read as either")
    return column, None


def _hold_quantities(sample: list[str]) -> bool:
    """Whether cells of one pattern, such as 0000901F, start with numbers that gather around a typical size."""
    patterns = [re.sub(r"[^\W\d]+|[{}]", "a", re.sub(r"\d+", "9", cell)) for cell in sample]
    if not sample or 2 * max(Counter(patterns).values()) <= len(sample):
        return False
    numbers = [int(match[1]) for cell in sample if (match := re.fullmatch(r"\D{0,4}(\d{1,15})\D{0,6}", cell))]
    values = np.unique(numbers)[2:-2]  # outliers are what a scan is for
    is_wide = len(values) >= FEW and 2 * len(numbers) > len(sample) and values[-1] > 1.5 * values[0]
    return is_wide and is_bell(values, np.ones(len(values)))


def _text_times(seen: Evidence, sample: list[str]) -> Guess | None:
    forms = filter(None, map(moment_form, map(shape_of, sample)))
    language = language_of({form.month_name for form in forms} - {""})
    column = Column(seen.name, "time", clock="datetime", language=language)
    parsed = parse_times(seen.table, seen.cells, dilemma=column.spelling)
    if not parsed.count():
        return None
    fitted = _with_strangers(seen, column, parsed)
    return guess_times(seen, fitted, parsed) if fitted else seen.as_names()


def _text_numbers(seen: Evidence) -> Guess | None:
    odd = seen.cells.filter(seen.cells.str.strip_chars().cast(pl.Float64, strict=False).is_null())
    forms, places = forms_of(odd, amount_form)
    counts = dict(zip(forms, np.bincount(places + 1, minlength=len(forms) + 1)[1:].tolist(), strict=True))
    n_figures = sum(counts.values()) + len(seen.cells) - len(odd)

    def cells_with(test: Callable[[Amount], object]) -> int:
        return sum(count for form, count in counts.items() if test(form))

    only_debits = all(form.side != "c" for form in forms) and 0 < cells_with(lambda form: form.side) < n_figures
    column = Column(seen.name, "number", units=_units(counts, n_figures), negative="d" if only_debits else "c")
    parsed = column.parse(seen.table, seen.cells, plain=seen.plain)
    if not seen.role and 2 * parsed.count() < n_figures:
        return None  # most of the figures stand beside words of all kinds, as in addresses
    if not parsed.count() or (not seen.role and parsed.n_unique() <= 2 * len(column.units) < parsed.count() / 2):
        return None  # each word goes with its number, as in 1-Urgent and 6100 Travel
    if not (fitted := _with_strangers(seen, column, parsed)):
        return seen.as_names()
    units = Counter[str]()
    for form, count in counts.items():
        units[form.unit if column.knows(form) else ""] += count
    fitted = dataclasses.replace(fitted, percent=2 * cells_with(lambda form: form.is_percent) > n_figures)
    guess = guess_numbers(seen, fitted, parsed, has_unit=2 * (units.total() - units[""]) > n_figures)
    if guess[0].role == "number":
        seen.units = _units_beside(seen, units)
    return guess


def _units_beside(seen: Evidence, units: Counter[str]) -> Column | None:
    if len(units := Counter({unit: count for unit, count in units.items() if unit})) < 2:
        return None
    counts = [count * seen.census.n_rows // seen.table.n_rows for count in units.values()]
    name = f"{seen.name} {'currency' if most(units, is_currency) else 'unit'}"
    column = category(name, pl.DataFrame({"cell": map(unit_name, units), "count": counts}))
    return column if len(column.categories) > 1 else None


def _is_figure(cell: str, hint: Hint) -> bool:
    """R120 is a code, but rand under a name such as price. So are v1.2 and 4G under a name such as type."""
    if not (form := amount_form(shape_of(cell))):
        return False
    if form.is_label:
        return hint == "quantity" and is_currency(form.unit)
    return not (hint in LABEL_HINTS and form.is_glued and len(form.unit) == 1) or form.is_sure


def _are_prices(sample: list[str]) -> bool:
    """Whether cells such as R389 and INR389 gather around a typical size, which codes do not."""
    matches = [
        match for cell in set(sample) if (match := re.fullmatch(r"([A-Z]{1,3}|[a-z]{2})([1-9][0-9.]{0,9})", cell))
    ]
    values = np.unique([float(match[2].split(".")[0]) for match in matches])
    if len(values) < FEW or len({match[1] for match in matches}) > 1 or values[-1] < 1.5 * values[0]:
        return False
    return is_bell(values[1:-1], np.ones(len(values) - 2)) and is_currency(matches[0][1])


def _with_strangers(seen: Evidence, column: Column, parsed: pl.Series) -> Column | None:
    """The column with the words, such as "pending", that stand for empty in it; None if it holds names."""
    left = seen.cells.filter(parsed.is_null()).drop_nulls().rename("cell").value_counts()
    strangers = {cell: count for cell, count in left.iter_rows() if column.unparsed(cell) == np.inf}
    census = seen.unsampled_words
    found = Counter[str]()
    for cell, count in strangers.items() if census is None else census.iter_rows():
        if not _NO_WORD.search(cell) and column.unparsed(cell) == np.inf:
            found[fold(cell)] += count
    words = tuple(sorted(sorted(found, key=lambda word: (-found[word], word))[:FEW]))
    garbled = {cell: count for cell, count in strangers.items() if fold(cell) not in words}
    if strangers and not seen.role and _are_names(seen, column, parsed, strangers, garbled):
        return None
    if n_words := sum(map(found.__getitem__, words)):
        more = f", like {n_words - 1:,} other cell{'s' * (n_words > 2)}" * (n_words > 1)
        shown = [cell for cell in strangers if cell not in garbled] or list(words)
        seen.note(shown, f"is not a {column.role} and counts as empty{more}")
    return dataclasses.replace(column, placeholders=words)


def _are_names(
    seen: Evidence, column: Column, parsed: pl.Series, strangers: dict[str, int], garbled: dict[str, int]
) -> bool:
    """Whether the cells that were not parsed, of which the ``garbled`` are no words for empty, belong there."""
    n_garbled, n_filled = sum(garbled.values()), parsed.count() + (n_strangers := sum(strangers.values()))
    is_whole = column.role == "number" and parsed.eq(parsed.floor()).sum() > 0.9 * parsed.count()
    n_values, is_regular = parsed.n_unique(), n_garbled > max(FEW_UNREADABLE, n_filled / 200)  # too many for slips
    if n_values + len(strangers) <= min(MANY, n_filled / 3) and len(strangers) > n_values / 5:  # 1, 2, 3+ and none
        return is_regular or (is_whole and are_many(n_strangers, n_filled, floor=0))
    if column.role == "time" or seen.hint == "quantity":
        return False
    if seen.hint in LABEL_HINTS:
        return is_whole or is_regular
    is_lettered = most(garbled, _LETTERED.fullmatch) and (is_whole or most(garbled, lambda cell: cell[0].isalpha()))
    is_mixed = is_whole and (seen.hint in ("party", "numbered") or are_many(n_garbled, n_filled))
    if not is_regular or most(garbled, _SLIP.fullmatch) or not (is_lettered or is_mixed):
        return False
    if not seen.hint and isinstance(seen.as_names()[0], Unused):
        seen.note(list(garbled), "is not a number, so the column is taken for codes and not used")
    return True


def _units(counts: dict[Amount, int], n_figures: int) -> tuple[str, ...]:
    """The units that a column is full of. A rare one is a slip, and many different ones are just words."""
    units = Counter[str]()
    for form, count in counts.items():
        if not form.is_sure and (not form.is_label or is_currency(form.unit)):  # "more than 7" has no unit
            units[category_key(form.unit)] += count
    if (len(units) > FEW and n_figures < FEW * len(units)) or not are_many(units.total(), n_figures, floor=1):
        return ()
    # Unless one prevails, letters stuck to numbers make codes (the seats 12A to 12F), and long words make names.
    apart = {category_key(form.unit) for form in counts if not form.is_glued}
    if 2 * max(units.values()) <= n_figures:
        units = Counter({unit: count for unit, count in units.items() if (unit not in apart) < len(unit) < 6})
    return tuple(sorted(unit for unit, count in units.most_common(FEW) if count > 1))


def _lack_a_year(sample: list[str]) -> bool:
    cells = [cell for cell in map(str.strip, sample) if _DAY_AND_MONTH.fullmatch(cell)]
    words = {word for cell in cells for word in re.findall(r"[^\W\d]+", cell)}
    if len(words) < 3 and not all(month_number(word, abroad=False) for word in words):
        return False  # "7 years" is not worth a search through every language
    return 2 * len(cells) > len(sample) and most(cells, lambda cell: DATE_ORDER.reads(f"{cell} 2000"))


def _mostly(cells: list[str], test: Callable[[str], object]) -> bool:
    """Whether most cells pass, or most of the different ones: amounts may be outnumbered by "unknown"."""
    good = distinct = set(cells)
    for passes in (re.compile(r"\d").search, test):  # plain words are spared the parsers and their libraries
        good = set(filter(passes, good))
        if not (most(cells, good.__contains__) or 2 * len(good) > len(distinct)):
            return False
    return True
