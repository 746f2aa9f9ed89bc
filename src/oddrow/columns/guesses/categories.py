"""The role of a column whose cells name things: a category, a yes or no, an entity, an identifier or free text."""

import dataclasses
import re
from collections.abc import Callable, Iterable

import polars as pl

from oddrow.columns.column import Column
from oddrow.columns.identity import cell_keys, single_spaced
from oddrow.columns.schema import Unused
from oddrow.tables.cells.words import LABEL_HINTS, Hint, fold, is_yes_or_no

FEW = 20  # distinct values that can only be kinds of thing; also the rows a key must average to be one
MANY = 50  # distinct values that must repeat, and be short, to be categories
_REGIONS = ("emea", "apac", "latam", "anz", "mena", "row")
_PLACE = re.compile("country|region|continent")


def guess_names(name: str, hint: Hint, sample: pl.Series, count: Callable[[], pl.DataFrame | None]) -> Column | Unused:
    """``sample`` holds filled cells of random rows, and ``count`` gives the census of all."""
    cells = sample.head(200).cast(pl.String).to_list()
    if hint == "account":  # a bank's are long numbers, and a ledger's are words or short codes
        hint = "owner" if most(cells, re.compile(r"\d{7}").search) else "key" if most(cells, _is_code) else ""
    named, wordy = hint in LABEL_HINTS, most(cells, lambda cell: " " in cell.strip())
    one_off = Unused(name, "text" if wordy and not named else "identifier", "nearly all different")
    if len(sample) > 1000 and sample.n_unique() > 0.98 * len(sample):
        return one_off
    if (counts := count()) is None:
        return Unused(name, "entity" if named else one_off.role, "too many different values")
    column = category(name, counts)
    distinct, filled = len(column.categories), int(column.counts.sum())
    if is_yes_or_no(set(map(fold, column.categories[:10]))):
        return Column(name, "boolean")
    if distinct == filled >= (2 if hint == "owner" else 8) or (hint == "key" and distinct > filled / 2):
        return one_off
    owned = hint == "owner" and (distinct > FEW or any(map(_is_code, column.categories)))
    if filled and (hint == "personal" or owned or (hint == "key" and FEW < distinct > filled / FEW)):
        return Unused(name, "entity", f"{distinct:,} that repeat") if distinct < filled / 1.5 else one_off
    if distinct > max(MANY, filled / 2):
        return dataclasses.replace(one_off, why="mostly different")
    if distinct > MANY and most(column.categories[:200], lambda cell: cell.count(" ") >= 7):
        return Unused(name, "text", "sentences")
    return column


def category(name: str, counts: pl.DataFrame) -> Column:
    """From each ``cell`` and its ``count``. Cells with one key are one category, named by its commonest spelling."""
    spellings = counts.with_columns(key=cell_keys(counts["cell"])).drop_nulls()
    groups = spellings.sort("count", "cell", descending=[True, False]).group_by("key")
    kinds = groups.agg(pl.first("cell"), pl.sum("count")).sort("count", "key", descending=[True, False])
    # Among countries or regions NA is Namibia or North America; elsewhere it is how R writes an empty cell.
    others = [key for key in kinds["key"].head(200) if key != "na"]
    is_code = most(others, lambda key: (len(key) == 2 and key.isalpha() and key != "no") or key in _REGIONS)
    is_place = _PLACE.search(fold(name)) and not most(others, lambda key: len(key) > 5)
    placeholders = () if is_code or is_place else ("na",)
    kinds = kinds.filter(~pl.col("key").is_in(pl.Series(placeholders, dtype=pl.String).implode()))
    cells, keys = kinds["cell"], kinds["key"]
    text = single_spaced(cells if cells.dtype == pl.String else pl.Series(map(str, cells.to_list()), dtype=pl.String))
    names = tuple(keys.zip_with(text.str.contains("[.,]0$") & keys.str.contains(r"^\d+$"), text).to_list())
    return Column(name, "category", names, kinds["count"].cast(pl.Int64).to_numpy(), placeholders=placeholders)


def most(cells: Iterable[str], test: Callable[[str], object]) -> bool:
    return sum(1 if test(cell) else -1 for cell in cells) > 0


def _is_code(cell: str) -> bool:
    return re.search(r"\d", cell) is not None and not re.search(r" [^\W\d]{3}", cell)
