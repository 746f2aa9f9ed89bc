"""The world's currencies and month names. The libraries that know them load only when a cell calls for one."""

import calendar
import functools
import re
import unicodedata
from collections import Counter


def has_currency_sign(text: str) -> bool:
    return not text.isalpha() and any(unicodedata.category(character) == "Sc" for character in text)


@functools.lru_cache(maxsize=1024)
def is_currency(text: str) -> bool:
    return has_currency_sign(text) or _bare(text) in _currencies()


@functools.cache
def _currencies() -> set[str]:
    from price_parser import parser

    known = parser.CURRENCY_CODES, parser.CURRENCY_SYMBOLS, parser.CURRENCY_NATIONAL_SYMBOLS
    return {_bare(name) for names in (*known, parser.SAFE_CURRENCY_SYMBOLS) for name in names}


@functools.lru_cache(maxsize=1024)
def unit_name(unit: str) -> str:
    """One name for EUR and €. Any other unit is its own name."""
    from babel import Locale

    return str(Locale("en").currency_symbols.get(unit.upper(), unit))


def month_number(word: str, language: str = "", abroad: bool = True) -> int:
    """1 to 12, or 0. The word is sought in ``language``, then in English, then if ``abroad`` in every language."""
    word = _bare(word)
    if (number := _months(language).get(word) or _months("").get(word, 0)) or not abroad:
        return number
    return next((_months(other)[word] for other in languages() if word in _months(other)), 0)


def language_of(words: set[str]) -> str:
    """The first language that has all these months; listopad is October in Croatia and November in Poland."""
    if (words := set(map(_bare, words))) <= _months("").keys():
        return ""
    return next((language for language in languages() if words <= _months(language).keys()), "")


@functools.cache
def languages() -> list[str]:
    """Those that are official somewhere, the most widespread first."""
    from babel import core, localedata

    spoken = [pair for territory in core.get_global("territory_languages").values() for pair in territory.items()]
    official = {name for name, facts in spoken if facts["official_status"] in ("official", "de_facto_official")}
    spread = Counter(name for name, _ in spoken)
    return [*sorted(filter(localedata.exists, official), key=lambda name: (-spread[name], name)), "de_AT", "ar_SY"]


@functools.cache
def _months(language: str) -> dict[str, int]:
    if not language:
        return {_bare(calendar.month_name[month])[:length]: month for month in range(1, 13) for length in (3, 4, 9)}
    from babel import Locale

    uses = Locale.parse(language).months.values()
    names = {
        _bare(name): month for use in uses for width in ("wide", "abbreviated") for month, name in use[width].items()
    }
    # Programs also cut names to three letters, which serves wherever that leaves them apart.
    short = {(name[:3], month) for name, month in names.items()}
    clashes = Counter(name for name, _ in short)
    return {name: month for name, month in short if clashes[name] == 1} | names


def _bare(word: str) -> str:
    """Without case, accents, dots and spaces, which people leave out."""
    letters = unicodedata.normalize("NFKD", word.upper().casefold())
    return re.sub(r"[\u0300-\u036f\u200e\u200f./\s]", "", letters)
