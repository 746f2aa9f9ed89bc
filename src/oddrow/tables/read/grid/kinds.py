"""The look of cells and columns, which is all that is known of them until the table has been found."""

import numpy as np
import polars as pl

from oddrow.tables.cells.words import NO_VALUE

# NOTHING is NULL and its like. A CODE mixes digits with a word, as INV-7 and 12.50 EUR do.
EMPTY, NOTHING, FIGURE, TIME, CODE, WORD = range(6)
JUDGED_COLUMNS = 60  # the first ones tell enough, and a table may have thousands

_FIGURE = r"^(?:[^A-Za-z\p{L}]*[0-9][^A-Za-z\p{L}]*(?:e[+-]?[0-9]+)?|[+-]?inf(?:inity)?)$"
_TIME = (
    r"^\W?(?:\pL{3},? )?(?:[0-9]{1,4}[-/:年][0-9]{1,2}(?:[^0-9]|$)|(?:[0-9]{4}|[0-9]{1,2})(?:\. ?[0-9]{1,2})\. ?[0-9]"
    r"|[0-9]{1,2}\W{0,2}\pL{3,}\W{0,2}[0-9]{2}|\pL{3,}\.? [0-9]{1,2},? [0-9]{4})"
)
_TWO_WORDS = r"\pL\pL\W+\pL\pL"


def as_text(frame: pl.DataFrame) -> pl.Series:
    """The judged cells, column after column, without their padding."""
    return pl.concat([cells.cast(pl.String) for cells in frame[:, :JUDGED_COLUMNS]]).str.strip_chars().fill_null("")


def kinds_of(frame: pl.DataFrame) -> np.ndarray:
    """The kind of each judged cell, by row and column."""
    shapes = as_text(frame).str.replace_all("[0-9]", "1").str.to_lowercase()
    distinct = shapes.unique()
    tests = {
        EMPTY: distinct == "",
        NOTHING: distinct.is_in(list(NO_VALUE)),
        TIME: distinct.str.contains(_TIME),
        FIGURE: distinct.str.contains(_FIGURE),
        CODE: distinct.str.contains("1") & ~distinct.str.contains(_TWO_WORDS),
    }
    kinds = np.select([test.to_numpy() for test in tests.values()], list(tests), WORD)
    found = shapes.replace_strict(distinct, pl.Series(kinds), return_dtype=pl.Int8).to_numpy()
    return found.reshape(min(frame.width, JUDGED_COLUMNS), frame.height).T


def patterns_of(frame: pl.DataFrame) -> np.ndarray:
    """Each judged cell with 9 for every run of digits, so that INV-7 and INV-23 are one."""
    found = as_text(frame).str.replace_all("[0-9]+", "9").to_numpy()
    return found.reshape(min(frame.width, JUDGED_COLUMNS), frame.height).T


def usual_kinds(kinds: np.ndarray) -> np.ndarray:
    """The commonest kind in each column; EMPTY where it holds nothing."""
    counts = np.array([(kinds == kind).sum(axis=0) for kind in range(FIGURE, WORD + 1)])
    return np.where(counts.any(axis=0), FIGURE + counts.argmax(axis=0), EMPTY)


def is_value(kinds: np.ndarray) -> np.ndarray:
    return (kinds == FIGURE) | (kinds == TIME)
