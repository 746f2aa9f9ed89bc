"""When two names, or two document numbers, are one thing typed in two ways."""

import string

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

_LEGAL_FORMS = r"\b(?:the|and|ltd|limited|inc|incorporated|llc|llp|plc|co|company|corp|corporation|gmbh|ag|bv|sa|pty)\b"
_SHORTEST = 4  # below this many characters, one slip of the finger gives another real name or number


def name_key(name: pl.Expr) -> pl.Expr:
    """A party's name without case, accents, punctuation or legal form. A code without letters is kept as it is."""
    plain = name.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"[\u0300-\u036f.']", "")
    bare = plain.str.replace_all(_LEGAL_FORMS, "").str.replace_all(r"\W", "")
    return pl.when(bare.str.contains(r"\pL")).then(bare).otherwise(name.str.to_lowercase())


def number_key(document: pl.Expr) -> pl.Expr:
    """A document number without case, punctuation or leading zeros, and with the letters O and I read as digits."""
    # One pass of literal replacements takes a fraction of the time that a pattern does.
    respellings = dict.fromkeys(string.punctuation + " \t\xa0\u2013", "") | {"O": "0", "I": "1"}
    return document.str.to_uppercase().str.replace_many(respellings).str.strip_chars_start("0")


def similar_names(first: pl.Series, second: pl.Series) -> pl.Series:
    """Whether each pair of name keys differs by a slip in every ten characters, or by a word at one end."""
    a, b = pl.col("a"), pl.col("b")
    shorter = pl.min_horizontal(a.str.len_chars(), b.str.len_chars())
    worded = a.str.contains(r"\pL{3}") & b.str.contains(r"\pL{3}")
    # Shop 12 and shop 13 are two shops, and V1001 and V1002 two vendors.
    digits_a, digits_b = (name.str.replace_all(r"\D", "") for name in (a, b))
    renumbered = (digits_a != digits_b) & (a.str.replace_all(r"\d", "") == b.str.replace_all(r"\d", ""))
    close = (pl.col("slips") <= 1 + shorter // 10) | _extends(a, b)
    pairs = _compared(first, second).with_row_index()
    alike = pairs.filter(close).filter(worded, ~renumbered, shorter >= _SHORTEST)
    return pairs["index"].is_in(alike["index"].implode())


def similar_numbers(first: pl.Series, second: pl.Series) -> pl.Series:
    """Whether each pair of document numbers differs by a prefix or a suffix, a dropped character, or two swapped.

    One character changed does not count: that is how the next invoice, or the next instalment, is numbered.
    """
    a, b = (number_key(pl.col(name)) for name in "ab")
    keys = pl.DataFrame({"a": first, "b": second}).select(a, b)
    a, b = pl.col("a"), pl.col("b")
    shorter = pl.min_horizontal(a.str.len_chars(), b.str.len_chars())
    letters_a, letters_b = (key.str.split("").list.sort() for key in (a, b))
    slipped = (pl.col("slips") == 1) & ((a.str.len_chars() != b.str.len_chars()) | (letters_a == letters_b))
    alike = (shorter >= _SHORTEST) & (slipped | _extends(a, b))
    cores = [one.str.replace(r"^\D*0*", "") for one in (first, second)]  # INV-0042 and #42
    return _compared(keys["a"], keys["b"]).select(alike).to_series() | ((cores[0] == cores[1]) & (cores[0] != ""))


def _extends(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return a.str.starts_with(b) | b.str.starts_with(a) | a.str.ends_with(b) | b.str.ends_with(a)


def _compared(first: pl.Series, second: pl.Series) -> pl.DataFrame:
    first, second = first.fill_null(""), second.fill_null("")
    slips = cpdist(first.to_list(), second.to_list(), scorer=OSA.distance, score_cutoff=4, dtype=np.int32)
    return pl.DataFrame({"a": first, "b": second, "slips": slips})
