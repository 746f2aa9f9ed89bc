"""Numbers as people write them: 1,234.50, 1.234,50 €, (12.00), 15%."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from oddrow.tables.cells.ambiguity import Dilemma, head_votes, only, read_cells
from oddrow.tables.table import Table

_CODES = "usd|eur|gbp|jpy|chf|cad|aud|nzd|cny|inr|brl|mxn|sek|nok|dkk|pln|czk|huf|zar|sgd|hkd|krw|rub|try|aed|kr|zł|kč"
CURRENCY = rf"(?:[a-z]{{0,2}}\p{{Sc}}|{_CODES})"
_EXPONENT = r"(?:e[+-]?[0-9]+)?"
_WITH_POINT = rf"^[+-]?(?:[1-9][0-9]{{0,2}}(?:,[0-9]{{2,3}})*,[0-9]{{3}}|[0-9]*)(?:\.[0-9]*)?{_EXPONENT}$"
_WITH_COMMA = rf"^[+-]?(?:[1-9][0-9]{{0,2}}(?:\.[0-9]{{3}})+|[0-9]*)(?:,[0-9]*)?{_EXPONENT}$"


def _both_readings(text: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    bare = (
        pl.first()
        .str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_many(["\u2212", "\u2013", "\u2019", "\0"], ["-", "-", "'", ""])
        .str.strip_chars()
        .str.replace(rf"^([-+(]?) ?{CURRENCY} ?| ?{CURRENCY}(\)?)$", "${1}${2}")
        .str.replace(r"^\((.*)\)$|^([0-9].*)-$", "-${1}${2}")
        .str.replace_all(r"[ ']([0-9]{3})\b", "${1}")
        .str.replace(r" ?%$", "e-2")
    )
    cell = pl.first()
    point = pl.when(cell.str.contains(_WITH_POINT)).then(cell.str.replace_all(",", "", literal=True))
    comma = pl.when(cell.str.contains(_WITH_COMMA)).then(cell.str.replace_many([".", ","], ["", "."]))
    both = text.to_frame("cell").select(bare).select(point=point, comma=comma).cast(pl.Float64, strict=False)
    return both["point"].to_numpy(), both["comma"].to_numpy()


DECIMAL_MARK = Dilemma(
    (".", ","),
    _both_readings,
    "[.,]",
    "may have a decimal mark or a thousands separator; give the file's decimal mark with --decimal . or --decimal ,",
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


def parse_numbers(table: Table, text: pl.Series, trained: str = "", plain: pl.Series | None = None) -> pl.Series:
    """A text column as numbers, null where a cell is not one. ``plain`` is its result from ``cast_plain``."""
    parsed = cast_plain(table, {text.name: (text, trained)})[text.name] if plain is None else plain
    if is_complete(text, parsed):
        return parsed
    stripped = cast_plain(table, {text.name: (text.str.strip_chars(), trained)})[text.name]
    table.plain_numbers.discard(text.name)
    rows = (stripped.is_null() & text.is_not_null()).arg_true().to_numpy()
    if not len(rows):
        return stripped

    def fallback() -> str:
        # Where commas separate the fields, or nothing does, a comma inside a number groups thousands.
        return trained or ("." if table.origin.separator in ("", ",") else "")

    values = read_cells(table, text, rows, DECIMAL_MARK, stated_mark(table), fallback)
    return stripped.scatter(rows, pl.Series(values, nan_to_null=True))


def addends(cells: pl.Series) -> np.ndarray:
    """A row for each decimal mark, with 0 for a cell that is no number."""
    both = [cells.to_numpy()] * 2 if cells.dtype.is_numeric() else DECIMAL_MARK.read(cells.cast(pl.String))
    return np.nan_to_num(np.array(both, np.float64), posinf=0, neginf=0).clip(-1e290, 1e290)  # so that sums are finite
