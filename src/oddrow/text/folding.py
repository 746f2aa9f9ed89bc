"""Text without the differences that people do not mean."""

import functools
import unicodedata

_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---", "\0\u200b\ufeff")


def fold(text: str) -> str:
    """``text`` without the differences that people do not mean: case, spacing, Unicode form, a closing full stop."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    text = " ".join(text.casefold().split())
    return text[:-1] if len(text) > 1 and text[-1] == "." else text


def name_key(name: object) -> str:
    """What column names are matched by."""
    return _name_key(str(name))


@functools.lru_cache(maxsize=2**15)  # each of a wide table's names is looked up many times
def _name_key(name: str) -> str:
    return fold(name.replace("_", " "))
