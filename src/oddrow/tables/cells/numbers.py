"""Numbers as people write them: 1,234.50, 1.234,50 €, (12.00), 15%, Rs 307, 306.80 Dr, 306.8 kg."""

import functools
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddrow.tables.cells.ambiguity import Dilemma, head_votes, only, read_cells
from oddrow.tables.cells.locales import has_currency_sign, is_currency
from oddrow.tables.cells.shapes import LONGEST, Cut, Pieces, plain_characters
from oddrow.tables.table import Table

CURRENCY = r"(?:[a-z]{0,2}\p{Sc}|\b\p{L}{2,3}\b)"  # for Polars: what may be one
_LETTER = r"[^\d\s()\[\]{}<>=~+%*?#&@_|\\:;,.'\"!/△▲¼-¾-]"  # of a unit in any script, or a currency sign
_UNIT = rf"{_LETTER}(?:{_LETTER}|[./]|\.? {_LETTER}){{0,18}}?"  # such as km/h and per day
_SIDE = r"(?:cr|dr|credit|debit)\b"
_AMOUNT = re.compile(
    rf" *+['\"~≈]?(?P<per_cent>%)?(?:(?P<side_before>{_SIDE})\.? *+)?(?P<outer>[-+(△▲]?) *+"
    rf"(?:(?P<before>{_UNIT})\.??(?P<gap> *+))??(?P<inner>[-+(]?) *+"
    r"(?P<figure>\d++(?:(?:[.,]|[ '](?=\d{3}(?!\d)))\d++)*[.,]?|(?<![\w/])[.,]\d++)(?P<exponent>e[+-]?\d++)?"
    r"(?P<whole>(?<=[.,])--?|/[-=])?(?P<early>[-)]?)"  # 12.- and 307/- are whole amounts
    rf"(?P<space> *+)(?:(?P<percent>%)|(?P<after>/?{_UNIT}|[ck]?m\d|{_UNIT}/\d{{0,3}}{_UNIT}\d?)\.?)??"
    r"(?P<late> ?[-)]|(?<=[.,]\d\d)\+)?"
    rf"(?: *+\(?(?P<side>{_SIDE})\.?\)?)?(?: *+[(\[].*[)\]]|[*\"]+)? *+",
    re.IGNORECASE,
)
_SPACED = r"\d{1,3}(?:[ ']\d{3})+|\d*"
_WITH_POINT = re.compile(rf"(?:[^0\D]\d{{0,2}}(?:,\d{{2,3}})*,\d{{3}}|{_SPACED})(?:\.\d*)?")
_WITH_COMMA = re.compile(rf"(?:[^0\D]\d{{0,2}}(?:\.\d{{3}})+|{_SPACED})(?:,\d*)?")
_POWERS = {"k": "e3", "m": "e6", "b": "e9", "bn": "e9"}


class Amount(NamedTuple):
    """The form of a number."""

    with_point: Pieces
    with_comma: Pieces
    is_negative: bool
    is_percent: bool
    unit: str  # or currency
    side: str  # "c" for credit, "d" for debit
    is_glued: bool  # no space parts the unit from the digits
    is_label: bool  # such as INV-7, shop 12, Android 9.0 and 4 Main Street

    @property
    def is_sure(self) -> bool:
        """Otherwise only a column that is full of its unit makes it a number: 104.2O is a slip."""
        return not self.unit or has_currency_sign(self.unit) or (len(self.unit) > 1 and is_currency(self.unit))

    def readings(self, cut: Cut) -> tuple[Any, Any]:
        sign = -1 if self.is_negative else 1
        first = sign * cut(self.with_point, float) if self.with_point else math.nan
        if self.with_comma == self.with_point:
            return first, first
        return first, sign * cut(self.with_comma, float) if self.with_comma else math.nan


@functools.lru_cache(maxsize=4096)
def amount_form(shape: str) -> Amount | None:
    """The form of a number with any unit at all."""
    if len(shape) > LONGEST or not (match := _AMOUNT.fullmatch(plain_characters(shape))):
        return None
    part = match.groupdict("")
    before, after, figure = part["before"], part["after"], part["figure"]
    signs = part["outer"] + part["inner"] + part["early"] + part["late"].strip()
    power = "e-2" if (is_percent := bool(part["percent"] or part["per_cent"])) else ""
    if not part["space"] and after.lower() in _POWERS and (after == "k" or has_currency_sign(before)):
        power, after = _POWERS[after.lower()], ""
    if signs not in ("", "+", "-", "()", "△", "▲") or (power and part["exponent"]):
        return None
    pieces = [
        (*_digits(match, mark), match.span("exponent") if part["exponent"] else power) if fit.fullmatch(figure) else ()
        for mark, fit in ((".", _WITH_POINT), (",", _WITH_COMMA))
    ]
    unit, side = f"{before} {after}".strip(), (part["side"] or part["side_before"])[:1].lower()
    is_label = bool(
        before and re.fullmatch(r"\d+(?:\.\d)?", figure) and not (part["whole"] or has_currency_sign(before))
    )
    # Most words before a whole number are no currency, and a look-up would cost every such scan an import.
    is_short = len(before) < 4 or (len(before) < 5 and before[:2].isupper())
    if is_label and is_short and (part["gap"] or (before.istitle() and len(before) > 1 and not part["inner"])):
        is_label = not is_currency(before)
    is_label |= figure.isdigit() and " " in after and after.istitle()
    is_glued = not (part["space"] or part["gap"])
    traits = signs not in ("", "+"), is_percent, unit, side, is_glued, is_label
    return Amount(pieces[0], pieces[1], *traits) if any(pieces) else None


def _digits(match: re.Match[str], mark: str) -> Pieces:
    runs = re.compile(rf"\d+|[{mark}]").finditer(match.string, *match.span("figure"))
    return tuple("." if run[0] == mark else run.span() for run in runs)


def signed(form: Amount | None, negative: str = "c") -> Amount | None:
    """With the sign of its side. As in bookkeeping, credits are the negative side unless another is named."""
    return form._replace(is_negative=True) if form and form.side == negative else form


DECIMAL_MARK = Dilemma(
    (".", ","),
    lambda shape: signed(form) if (form := amount_form(shape)) and not form.is_label and form.is_sure else None,
    "[.,]",
    lambda options: options.decimal or "",
    ".",
    "may have a decimal mark or a thousands separator; give the file's decimal mark with --decimal . or --decimal ,",
    shapes_tell=True,
)


def stated_mark(table: Table) -> str:
    """The decimal mark that the options give, or that the first rows agree on."""
    return table.origin.options.decimal or only(head_votes(table, DECIMAL_MARK))


def assumed_mark(table: Table, trained: str = "") -> str:
    """The mark by which a column can be read without a closer look; empty if there is none."""
    if stated := stated_mark(table):
        return stated
    if "," in head_votes(table, DECIMAL_MARK):
        return ""
    return trained or ("" if table.origin.separator == ";" else ".")


def cast_plain(table: Table, columns: Mapping[str, tuple[pl.Series, str]]) -> dict[str, pl.Series]:
    """Parse the plainly written cells of many text columns at once; the others become null.

    ``columns`` gives each name's text and the decimal mark that it had in training.
    """
    casts = []
    for name, (_, trained) in columns.items():
        cell, mark = pl.col(name), assumed_mark(table, trained)
        if mark != ".":
            cell = pl.when(~cell.str.contains(".", literal=True)).then(cell)
        if mark == ",":
            cell = cell.str.replace(",", ".", literal=True)
        casts.append(cell.cast(pl.Float64, strict=False))
    parsed = pl.DataFrame([text for text, _ in columns.values()]).select(casts).to_dict()
    table.plain_numbers.update(name for name, (text, _) in columns.items() if is_complete(text, parsed[name]))
    return parsed


def is_complete(text: pl.Series, parsed: pl.Series) -> bool:
    """Whether every filled cell was parsed."""
    return text.null_count() == parsed.null_count()


def parse_numbers(
    table: Table, text: pl.Series, trained: str = "", plain: pl.Series | None = None, dilemma: Dilemma = DECIMAL_MARK
) -> pl.Series:
    """A text column as numbers, null where a cell is not one. ``plain`` is its result from ``cast_plain``."""
    parsed = cast_plain(table, {text.name: (text, trained)})[text.name] if plain is None else plain
    if is_complete(text, parsed):
        return parsed
    stripped = cast_plain(table, {text.name: (text.str.strip_chars(), trained)})[text.name]
    table.plain_numbers.discard(text.name)
    if not len(rows := (stripped.is_null() & text.is_not_null()).arg_true().to_numpy()):
        return stripped

    def fallback() -> str:
        # Where commas separate the fields, or nothing does, a comma inside a number groups thousands.
        return trained or (dilemma.default if table.origin.separator in ("", ",") else "")

    values = read_cells(table, text, rows, dilemma, stated_mark(table), fallback)
    return stripped.scatter(rows, pl.Series(values, nan_to_null=True))


def addends(cells: pl.Series) -> np.ndarray:
    """A row for each decimal mark, with 0 for a cell that is no number."""
    both = [cells.to_numpy()] * 2 if cells.dtype.is_numeric() else DECIMAL_MARK.read(cells.cast(pl.String))
    return np.nan_to_num(np.array(both, np.float64), posinf=0, neginf=0).clip(-1e290, 1e290)  # so that sums are finite
