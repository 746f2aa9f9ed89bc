"""Cells are read by their shape, which is the text with every digit a 9: $1,204.50 has the shape $9,999.99.

A column has few shapes. Each is studied once, in Python, and gives a form that says where in the cell the digits are.
A form then reads one cell or a million alike; only the cutting out of the digits differs.
"""

import functools
import math
import re
import unicodedata
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np
import polars as pl

Pieces = tuple[tuple[int, int] | str, ...]  # spans of the cell and fixed text, which together spell a number
Cut = Callable[[Pieces, type], Any]  # gives the int or the float that pieces spell, or an array of them
LONGEST = 120  # characters in a cell that can be a number or a time
_FEWEST_FOR_POLARS = 100  # Python reads fewer cells in less time than Polars needs to start
# A zero before a mark stays, since the comma in 0,125 cannot group thousands.
_DIGITS = {"0,": "0,", "0.": "0."} | dict.fromkeys("0123456789", "9")
_DIGIT = re.compile(r"[1-9]|0(?![.,])")
_LOOKALIKES = str.maketrans("\u2212\u2013\u2019\u066b\u066c\t\n\r\0\u200b\u200e\u200f\u061c", "--'.,        ")


class Form(Protocol):
    def readings(self, cut: Cut) -> tuple[Any, Any]:
        """The value by each of two conventions, NaN where one does not fit."""


F = TypeVar("F", bound=Form)


def shape_of(cell: str) -> str:
    return _DIGIT.sub("9", cell)


def shapes_of(text: pl.Series) -> pl.Series:
    return text.str.replace_many(_DIGITS, leftmost=True)


def plain_characters(shape: str) -> str:
    """With the usual character for each wide, typographic or invisible one, so that spans stay true."""
    pairs = ((old, unicodedata.normalize("NFKC", old)) for old in shape)
    return "".join(new if len(new) == 1 and not old.isdigit() else old for old, new in pairs).translate(_LOOKALIKES)


def forms_of(text: pl.Series, form_of: Callable[[str], F | None]) -> tuple[list[F], np.ndarray]:
    """The different forms in a column, and each cell's place among them: -1 if it has none."""
    shapes = shapes_of(text)
    distinct = shapes.drop_nulls().unique(maintain_order=True)
    forms: dict[F, int] = {}
    places = [forms.setdefault(form, len(forms)) if form else -1 for form in map(form_of, distinct.to_list())]
    return list(forms), shapes.replace_strict(distinct, places, default=-1, return_dtype=pl.Int32).to_numpy()


def read_one(cell: str, form: Form | None) -> tuple[float, float]:
    def cut(pieces: Pieces, kind: type) -> Any:
        return kind("".join([piece if isinstance(piece, str) else cell[piece[0] : piece[1]] for piece in pieces]))

    return form.readings(cut) if form else (math.nan, math.nan)


def read_all(text: pl.Series, form_of: Callable[[str], Form | None]) -> np.ndarray:
    """Both readings of every cell, as two rows."""
    if len(text) < _FEWEST_FOR_POLARS:
        pairs = [read_one(cell, form_of(shape_of(cell))) for cell in text.fill_null("").to_list()]
        return np.array(pairs).reshape(-1, 2).T
    forms, places = forms_of(text, form_of)
    readings, order = np.full((2, len(text)), np.nan), np.argsort(places, kind="stable")
    for form, rows in zip(forms, np.split(order, places[order].searchsorted(range(len(forms))))[1:], strict=True):
        cells = text.gather(rows)
        if len(rows) < _FEWEST_FOR_POLARS or cells.str.contains(r"[\d--0-9]").any():  # Polars casts only ASCII digits
            readings[:, rows] = np.transpose([read_one(cell, form) for cell in cells.to_list()])
        else:
            readings[0, rows], readings[1, rows] = form.readings(functools.partial(_cut_all, cells))
    return readings


def _cut_all(cells: pl.Series, pieces: Pieces, kind: type) -> np.ndarray:
    parts = [pl.lit(p) if isinstance(p, str) else pl.first().str.slice(p[0], p[1] - p[0]) for p in pieces]
    return cells.to_frame("cell").select(pl.concat_str(parts).cast(kind)).to_series().to_numpy()
