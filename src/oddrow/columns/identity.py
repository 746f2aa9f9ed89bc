"""What makes two cells the same thing, as a key to match by and as a salted hash to store."""

import hashlib
import math

import numpy as np
import polars as pl

from oddrow.columns.distinct import DistinctCells
from oddrow.tables.cells.words import BLANKS, category_key
from oddrow.tables.table import Table

# Lower case and single spaces are not enough for other characters, a closing full stop, or a number with padding.
_NEEDS_FOLDING = r"[^ -~]|\. *$|^ *-?(?:0[0-9]*|[0-9]+[.,][0-9]+) *$"
_HASH_BYTES = 6  # a float holds them exactly; two of 100,000 keys share a hash once in 50,000 tables


def cell_key(cell: object) -> str | None:
    """The same for one cell as ``cell_keys`` gives."""
    return None if cell is None or (key := category_key(cell)) in BLANKS else key


def cell_keys(cells: pl.Series) -> pl.Series:
    """Each cell's ``category_key``, which agrees between files and formats; null where the cell is empty."""
    if cells.dtype.is_integer():
        return cells.cast(pl.String)
    distinct, places = DistinctCells.of(cells)
    return _distinct_keys(distinct).gather(places).alias(cells.name)


def _distinct_keys(distinct: pl.Series) -> pl.Series:
    text = distinct.cast(pl.String) if distinct.dtype.is_integer() else distinct
    keys = text_keys(text) if text.dtype == pl.String else pl.Series(map(cell_key, text.to_list()), dtype=pl.String)
    return keys.set(keys.is_in(list(BLANKS)).fill_null(False), None)


def text_keys(text: pl.Series) -> pl.Series:
    """The ``category_key`` of each cell. Polars folds the plain ones, which are nearly all."""
    rows = text.str.contains(_NEEDS_FOLDING).arg_true()
    return single_spaced(text).str.to_lowercase().scatter(rows, list(map(category_key, text[rows].to_list())))


def single_spaced(text: pl.Series) -> pl.Series:
    return text.str.replace_all(r"\s{2,}|[^\S ]", " ").str.strip_chars()


def entity_keys(table: Table, name: str) -> pl.Series:
    """The ``cell_keys`` of the column with this name."""
    cells = table.column(own := table.find(name), merged=True)
    if cells.dtype.is_float() and (cells.abs() > 2**53).any():
        cells = table.cells()[own]  # parsed as floats, long numbers have lost digits
    return cell_keys(cells)


def numbered(keys: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct keys in order, and each row's place among them; -1 where it has none."""
    distinct, places = DistinctCells.of(keys)
    return distinct.drop_nulls().sort(), (distinct.rank("ordinal").cast(pl.Int64).fill_null(0).to_numpy() - 1)[places]


def digest(text: str, salt: str, size: int = _HASH_BYTES) -> bytes:
    """The same in every process and release."""
    return hashlib.blake2s(f"{salt}\0{text}".encode(errors="surrogatepass"), digest_size=size).digest()


def cell_hash(cell: object, salt: str) -> float:
    """The salted hash of one cell's key, as a whole number below 2**48; NaN if the cell is empty."""
    return math.nan if (key := cell_key(cell)) is None else float(int.from_bytes(digest(key, salt)))


def cell_hashes(cells: pl.Series, salt: str) -> np.ndarray:
    """``cell_hash`` of each cell."""
    distinct, places = DistinctCells.of(cells)
    keys = _distinct_keys(distinct).to_list()
    return np.array([int.from_bytes(digest(key, salt)) if key else math.nan for key in keys], np.float64)[places]
