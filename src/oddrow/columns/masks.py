"""The shape of a code or a short text: what is left of it when the letters and digits themselves are forgotten.

A *mask* spells a shape out, at one of four levels of detail. A cell's *shape* is the hash of its mask, as a float.

    level       "SO-1042"   suits
    exact       AA-9999     codes of one pattern
    outline     A-9         codes whose parts vary in length
    length      AA-AAAA     codes that mix letters and digits freely
    contents    A9          words: whether there are letters, digits, an @, or damaged characters

Letters that start nearly every code go into the hash, though not the mask, so that "IMV-1042" is no invoice.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddrow.runtime.jit import kernel

EXACT, OUTLINE, LENGTH, CONTENTS = range(4)

_LETTER, _DIGIT, _SPACE, _AT, _DAMAGED, _POINT, _ZERO = b"A9 @?.0"
_CONTENT_WORDS = {"A": "letters", "9": "digits", "@": "an @", "?": "damaged characters"}
_MARKS = len(_CONTENT_WORDS)
_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_SPARE_BITS = np.uint64(12)  # a float holds the other 52 exactly


class Detail(NamedTuple):
    """How much of a cell its mask keeps."""

    level: int
    padded_to: int = 0  # spreadsheets drop leading zeros, so shorter whole numbers get them back
    n_kept: int = 0  # leading characters whose letters count
    salt: int = 0


def as_text(cells: pl.Series) -> pl.Series:
    """Cells of any type as a text file would hold them."""
    return cells.cast(pl.String, strict=False)


def shapes(cells: pl.Series, detail: Detail) -> np.ndarray:
    """Each cell's shape; NaN for an empty one."""
    text = as_text(cells).fill_null("")
    lengths, found = text.str.len_bytes().to_numpy().astype(np.int64), np.empty(len(text))
    joined = np.frombuffer(text.str.join().cast(pl.Binary).item(), np.uint8)
    _fill_shapes(
        joined, lengths, *detail, np.empty(lengths.max(initial=0) + detail.padded_to + _MARKS, np.uint8), found
    )
    return found


def mask_and_shape(cell: object, detail: Detail) -> tuple[str, float]:
    """The same for one cell, after its mask."""
    text = np.frombuffer(str(cell).encode(errors="replace"), np.uint8)
    mask, found = np.empty(len(text) + detail.padded_to + _MARKS, np.uint8), np.empty(1)
    size = _fill_shapes(text, np.array([len(text)]), *detail, mask, found)
    return mask[:size].tobytes().decode(), found.item()


def in_words(masks: Sequence[str], level: int) -> str:
    """Such as "the shape AA-9999 or 9999", or "letters and digits"."""
    if level == CONTENTS:
        contents = (
            [_CONTENT_WORDS[mark] for mark in mask if mark in _CONTENT_WORDS] or ["punctuation"] for mask in masks
        )
        return ", or ".join(" and ".join(words) if len(words) > 1 else f"only {words[0]}" for words in contents)
    marks = {OUTLINE: {_LETTER: "A…", _DIGIT: "9…"}, LENGTH: {_LETTER: "X"}}.get(level, {})
    return "the shape " + " or ".join(mask.translate(marks) for mask in masks)


@kernel
def _fill_shapes(
    text: np.ndarray,
    lengths: np.ndarray,
    level: int,
    padded_to: int,
    n_kept: int,
    salt: int,
    mask: np.ndarray,
    found: np.ndarray,
) -> int:
    """``text`` is the cells' UTF-8, end to end. The last cell's mask is left in ``mask``, and its size returned."""
    end = size = 0
    for cell in range(len(lengths)):
        start = end
        stop = end = start + lengths[cell]
        while start < stop and text[start] <= _SPACE:
            start += 1
        while start < stop and text[stop - 1] <= _SPACE:
            stop -= 1
        if stop - start > 2 and text[stop - 2] == _POINT and text[stop - 1] == _ZERO:  # a whole number, as a float
            stop -= 2

        size = digits = letters = ats = damaged = 0
        mixed = _FNV_START ^ np.uint64(salt)
        for at in range(start, stop):
            mark: Any = np.int64(text[at])
            if mark >= 0x80:
                if mark < 0xC0:  # the rest of a character
                    continue
                is_replacement = mark == 0xEF and at + 2 < stop and text[at + 1] == 0xBF and text[at + 2] == 0xBD
                is_hard_space = mark == 0xC2 and at + 1 < stop and text[at + 1] == 0xA0
                mark = _DAMAGED if is_replacement else _SPACE if is_hard_space else _LETTER
                damaged += is_replacement
            elif 0 <= mark - _ZERO < 10:
                mark, digits = _LETTER if level == LENGTH else _DIGIT, digits + 1
            elif 0 <= (mark | _SPACE) - (_LETTER | _SPACE) < 26:
                if at - start < n_kept:
                    mixed = (mixed ^ np.uint64(mark | _SPACE)) * _FNV_PRIME
                mark, letters = _LETTER, letters + 1
            ats += mark == _AT
            mark = max(mark, _SPACE)
            letters += text[at] >= 0x80 and mark == _LETTER
            if not (size and mark == mask[size - 1] and (level == OUTLINE or mark == _SPACE)):
                mask[size] = mark
                size += 1
        if level == CONTENTS:
            size = 0
            for mark, count in ((_LETTER, letters), (_DIGIT, digits), (_AT, ats), (_DAMAGED, damaged)):
                mask[size] = mark
                size += count > 0
        elif level != OUTLINE and 0 < digits == size:
            while size < padded_to:
                mask[size] = mask[0]
                size += 1

        for at in range(size):
            mixed = (mixed ^ np.uint64(mask[at])) * _FNV_PRIME
        found[cell] = np.float64((mixed * _FNV_PRIME) >> _SPARE_BITS) if start < stop else np.nan
    return size
