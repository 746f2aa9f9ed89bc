"""The look of cells and columns, which is all that is known of them until the table has been found."""

import functools
import re

import numpy as np
import polars as pl

from oddrow.tables.cells.words import NO_VALUE

# NOTHING is NULL and its like. A CODE mixes digits with a word, as INV-7 and 12.50 EUR do.
EMPTY, NOTHING, FIGURE, TIME, CODE, WORD = range(6)
JUDGED_COLUMNS = 60  # the first ones tell enough, and a table may have thousands

# These match a cell in small letters, with 1 for each digit and a for each letter but e.
_TIME = re.compile(
    r"\W?(?:[ae]{3},? )?(?:1{1,4}[-/:]11?(?!1)|1111a11?a11?a|(?:1111|11?)\. ?11?\. ?1"
    r"|11?\W{0,2}[ae]{3,}\W{0,2}11|[ae]{3,}\.? 11?,? 1111)"
)
_FIGURE = re.compile(r"[^ae1]*1[^ae]*(?:e[+-]?1+)?")
_TWO_WORDS = re.compile(r"[ae]{2}\W+[ae]{2}")
_IDEOGRAPH = re.compile("[\u3040-\ud7af]")  # these scripts put no space between words
_JUDGED_LETTERS = 100
TEXT = pl.first().str.strip_chars().fill_null("")
_SHAPE = TEXT.str.replace_many(list("023456789"), ["1"])


def as_text(frame: pl.DataFrame, found: pl.Expr = TEXT) -> pl.Series:
    """The judged cells, column after column; or what is ``found`` from them, in the same call to Polars."""
    cells = pl.concat(map(spelled, frame.get_columns()[:JUDGED_COLUMNS]), rechunk=True)
    return cells.to_frame().select(found).to_series()


def spelled(cells: pl.Series) -> pl.Series:
    return (cells.dt.total_seconds() if cells.dtype == pl.Duration else cells).cast(pl.String)


def by_cell(frame: pl.DataFrame, found: pl.Series) -> np.ndarray:
    """Something found for each cell of ``as_text``, by row and column."""
    return found.to_numpy().reshape(min(frame.width, JUDGED_COLUMNS), frame.height).T


def kinds_of(frame: pl.DataFrame) -> np.ndarray:
    shapes = as_text(frame, _SHAPE).to_list()
    return by_cell(frame, pl.Series(list(map(_kind, shapes)), dtype=pl.Int8))


@functools.lru_cache(maxsize=4096)
def _kind(cell: str) -> int:
    cell = cell[:_JUDGED_LETTERS].lower()
    if cell in NO_VALUE:
        return NOTHING if cell else EMPTY
    shape = "1" if cell.lstrip("+-") in ("inf", "infinity") else re.sub(r"[^\W\d_e]", "a", cell)
    if _TIME.match(shape):
        return TIME
    if _FIGURE.fullmatch(shape):
        return FIGURE
    is_phrase = _TWO_WORDS.search(shape) or len(_IDEOGRAPH.findall(cell)) > 3
    return CODE if "1" in shape and not is_phrase else WORD


def patterns_of(frame: pl.DataFrame) -> np.ndarray:
    """Each judged cell with 9 for every run of digits, so that INV-7 and INV-23 are one."""
    return by_cell(frame, as_text(frame, TEXT.str.replace_all("[0-9]+", "9")))


def usual_kinds(kinds: np.ndarray) -> np.ndarray:
    """The commonest kind in each column; EMPTY where it holds nothing."""
    counts = np.array([(kinds == kind).sum(axis=0) for kind in range(FIGURE, WORD + 1)])
    return np.where(counts.any(axis=0), FIGURE + counts.argmax(axis=0), EMPTY)


def is_value(kinds: np.ndarray) -> np.ndarray:
    return (kinds == FIGURE) | (kinds == TIME)
