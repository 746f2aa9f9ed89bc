"""Columns that only the rules read: the identity of a key that repeats, and the shape of a code or a short text.

Both are hashes of one cell, so they need no list of values, and leave no text in a model.
"""

import functools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from oddrow.columns.census import Census
from oddrow.columns.identity import cell_hash, cell_hashes, digest
from oddrow.columns.masks import (
    CONTENTS,
    EXACT,
    LENGTH,
    OUTLINE,
    Detail,
    as_text,
    mask_and_shape,
    shapes,
)
from oddrow.columns.schema import Schema
from oddrow.errors import OddrowError
from oddrow.tables.cells.words import BLANKS, category_key
from oddrow.tables.table import Table

_ROLES = ("identifier", "entity", "text")
_LEFT_ALONE = ("as asked", "a row counter")  # a counter neither repeats nor keeps its length
_MOST_COLUMNS = 32  # that are looked at, so that a wide table of text costs no more than a narrow one
_SHORT_BYTES, _LONG_TEXT_BYTES = 48, 1 << 22  # text that is longer on average is read only if there is so little
_SAMPLE_CELLS = 512
_FEWEST_DISTINCT = 24  # among fewer, a mistyped value already stands out as a rare one
_MOST_MASKS, _REGULAR_SHARE = 3, 0.95  # a column is regular if so few masks cover this share of its distinct cells
_KNOWN_MASKS = 6
_USUAL_SHARE = 0.04  # a counter's shorter numbers are a tenth of it; mistakes are fewer


@dataclass(frozen=True, eq=False)
class KeyColumn:
    """The salted hash of each cell of a table's column, or, if it has a ``level``, each cell's shape."""

    TAG = "key-column/1"

    name: str
    salt: str = ""
    level: int = -1
    padded_to: int = 0
    n_kept: int = 0
    masks: tuple[str, ...] = ()  # the commonest
    shapes: tuple[float, ...] = ()  # and theirs
    by_code: np.ndarray = field(default_factory=lambda: np.zeros(0))  # for a category, the shape of each of its values
    is_needed: bool = True  # once no rule is found for it, it is left empty and the table need not have it

    @property
    def kind(self) -> str:
        return "key" if self.level < 0 else "shape"

    @functools.cached_property
    def known_masks(self) -> dict[float, str]:
        """By their shapes."""
        return dict(zip(self.shapes, self.masks, strict=False))

    @functools.cached_property
    def detail(self) -> Detail:
        return Detail(self.level, self.padded_to, self.n_kept, int.from_bytes(digest("", self.salt)))

    def unneeded(self) -> "KeyColumn":
        return KeyColumn(self.name, self.salt, self.level, is_needed=False)

    def read(self, table: Table, schema: Schema, values: np.ndarray) -> np.ndarray:
        """Its value in each row of a table, whose ``values`` under the schema are known."""
        if not self.is_needed or (self.kind == "shape" and table.origin.match(self.name) is None):
            return np.full(table.n_rows, np.nan)
        if not len(self.by_code):
            cells = _cells(table, self.name)
            return cell_hashes(cells, self.salt) if self.kind == "key" else self._shapes(cells)
        codes = values[:, schema.index(self.name)]
        found = np.append(self.by_code, np.nan)[np.where(codes >= 0, codes, -1).astype(np.intp)]
        if len(new := np.flatnonzero(codes < 0)):
            found[new] = self._shapes(_cells(table, self.name)[new])
        return found

    def value(self, cell: object) -> float:
        """The same for one cell."""
        if self.kind == "key":
            return cell_hash(cell, self.salt)
        shape = math.nan if cell is None else mask_and_shape(cell, self.detail)[1]
        return shape if shape in self.known_masks or category_key(cell) not in BLANKS else math.nan

    def check(self) -> None:
        if not (
            -1 <= self.level <= CONTENTS
            and 0 <= self.padded_to <= _LONG_TEXT_BYTES
            and (self.by_code.dtype, self.by_code.ndim) == (np.float64, 1)
        ):
            raise OddrowError("the description of a key column is damaged")

    def _shapes(self, cells: pl.Series) -> np.ndarray:
        found = shapes(cells, self.detail)
        if len(odd := np.flatnonzero(~np.isin(found, list(self.known_masks)) & (found == found))):
            found[odd[_are_blank(cells[odd]).to_numpy()]] = np.nan
        return found


def plan_keys(table: Table, schema: Schema, census: Census | None = None) -> tuple[KeyColumn, ...]:
    """The key columns worth deriving from a training table, whatever the order of its rows and columns."""
    unused = sorted(column.name for column in schema.unused if column.role in _ROLES and column.why not in _LEFT_ALONE)
    categories = [one for one in schema.columns if len(one.categories) >= _FEWEST_DISTINCT and one.input == one.name]
    planned = [key for name in unused[:_MOST_COLUMNS] for key in _plan_unused(table, schema, name, census)]
    for column in categories[: max(0, _MOST_COLUMNS - len(unused))]:
        names = pl.Series(column.categories, dtype=pl.String)
        if _is_short(names) and (
            shape := _plan_shape(column.name, _salt(schema), names.gather_every(-(-len(names) // _SAMPLE_CELLS)))
        ):
            by_code = shapes(names, shape.detail)
            if shape.level != CONTENTS or len(np.unique(by_code)) > 1:  # a new word stands out without it
                planned.append(replace(shape, by_code=by_code))
    return tuple(planned)


def _salt(schema: Schema) -> str:
    """The same on every route, so that the scores are."""
    return f"{schema.n_rows} x {len(schema.file_order)}"


def _cells(table: Table, name: str) -> pl.Series:
    cells = table.column(own := table.find(name), merged=True)
    if cells.dtype.is_float() and (cells.abs() > 2**53).any():
        return table.cells()[own]  # parsed as floats, long numbers have lost digits
    return cells


def _plan_unused(table: Table, schema: Schema, name: str, census: Census | None) -> Iterator[KeyColumn]:
    cells = _cells(table, name).drop_nulls()
    if not (cells.dtype == pl.String or cells.dtype.is_numeric()) or not len(cells) or not _is_short(cells):
        return
    counted = census.counts(table.find(name), merged=True) if census and table.n_rows < schema.n_rows else None
    counts = (_some_distinct(cells) if counted is None else counted).bottom_k(_SAMPLE_CELLS, by=pl.col("cell").hash())
    # Sampled at a rate f, a row with one peer is alone with a chance of 1 - f.
    rate = table.n_rows / schema.n_rows if counted is None else 1
    sizes = counts["count"].to_numpy()
    if (sizes == 1).sum() <= 0.5**rate * sizes.sum():
        yield KeyColumn(name, _salt(schema))
    if shape := _plan_shape(name, _salt(schema), as_text(counts["cell"])):
        yield shape


def _are_blank(cells: pl.Series) -> pl.Series:
    """Which cells are a word for empty, such as "n/a". None has a digit, which spares nearly every code the test."""
    text = as_text(cells)
    words = text.filter(~text.str.contains("[0-9]")).unique()
    return text.is_in([word for word in words.to_list() if category_key(word) in BLANKS])


def _is_short(cells: pl.Series) -> bool:
    n_bytes = cells.str.len_bytes().cast(pl.Int64).sum() if cells.dtype == pl.String else 0
    return n_bytes <= max(_SHORT_BYTES * len(cells), _LONG_TEXT_BYTES)


def _some_distinct(cells: pl.Series) -> pl.DataFrame:
    """Enough of the distinct cells with the lowest hashes, each with its count."""
    hashes = cells.hash()
    for share in (8 * _SAMPLE_CELLS / len(cells), 256 * _SAMPLE_CELLS / len(cells), 1):
        chosen = cells.filter(hashes < int(share * 2**64)) if share < 1 else cells
        counts = chosen.rename("cell").value_counts()
        if share >= 1 or counts.height >= _SAMPLE_CELLS:
            break
    return counts


def _plan_shape(name: str, salt: str, distinct: pl.Series) -> KeyColumn | None:
    """The shape at the finest level at which these distinct cells are regular, if there is one."""
    if len(distinct := distinct.filter(~_are_blank(distinct))) < _FEWEST_DISTINCT:
        return None
    padded = distinct.filter(distinct.str.contains(r"^0[0-9]+$")).str.len_bytes()
    padded_to = int(padded.mode().sort()[0]) if len(padded) else 0
    starts = distinct.str.extract(r"^\s*([A-Za-z]{1,8})[^A-Za-z]").str.to_lowercase().drop_nulls()
    start = starts.mode().sort().first() or ""
    n_kept = len(str(start)) if (starts == start).sum() >= _REGULAR_SHARE * len(distinct) else 0
    is_code = 2 * distinct.str.contains("[0-9]").sum() > len(distinct) or distinct.str.len_chars().n_unique() <= 2
    for level in (EXACT, OUTLINE, LENGTH, CONTENTS) if is_code else (CONTENTS,):
        key = KeyColumn(name, salt, level, padded_to, n_kept * (level != CONTENTS))
        found = shapes(distinct, key.detail)
        rows = np.flatnonzero(found == found)
        common = sorted(Counter(found[rows].tolist()).items(), key=lambda pair: (-pair[1], pair[0]))[:_KNOWN_MASKS]
        if sum(count for _, count in common[:_MOST_MASKS]) < _REGULAR_SHARE * len(rows):
            continue
        examples = [distinct[int(np.argmax(found == shape))] for shape, _ in common]
        usual = examples[: sum(count >= _USUAL_SHARE * len(rows) for _, count in common)]
        if level in (EXACT, LENGTH) and len({mask_and_shape(cell, Detail(OUTLINE)) for cell in usual}) < len(usual):
            continue  # the length varies, so no length is wrong
        masks = tuple(mask_and_shape(cell, key.detail)[0] for cell in examples)
        return replace(key, masks=masks, shapes=tuple(shape for shape, _ in common))
    return None
