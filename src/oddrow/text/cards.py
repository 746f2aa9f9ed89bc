"""Card numbers, cut to their last four digits wherever a person may read them."""

import re

_GAP = r"[\s.\u200b\u2010-\u2015\u2212-]{1,3}"  # any kind of space or dash
# 13 to 19 digits, in one run or grouped as on a card, that are no part of a longer number or of a fraction.
_DIGITS = re.compile(
    r"(?<![0-9])(?<![0-9]\.)"
    rf"(?:[0-9]{{13,19}}|[0-9]{{4}}({_GAP})(?:[0-9]{{4}}\1[0-9]{{4}}\1[0-9]{{4}}|[0-9]{{6}}\1[0-9]{{4,5}}))(?![0-9])"
)
LEAST_CARD = 1e12
_ISSUED = re.compile("2[2-7]|[3-6]")  # how the payment networks' numbers begin, which no date or epoch count does


def masked(text: str) -> str:
    """``text`` with each card number in it shown as ``****1234``.

    >>> masked("paid by 4111 1111 1111 1111 on 20240113120000")
    'paid by ****1111 on 20240113120000'
    """
    return _DIGITS.sub(_last_four, text) if len(text) > 12 else text


def is_card(number: float) -> bool:
    """Whether a cell that was parsed as this number held a card's. Round sums do not."""
    return LEAST_CARD <= abs(number) < 1e19 and number % 1 == 0 != number % 1e4 and "*" in masked(f"{number:.0f}")


def _last_four(match: re.Match[str]) -> str:
    digits = re.sub(r"\D", "", match[0])
    # At the usual lengths the check digit is not asked for: a mistyped card number is as private as a right one.
    is_hidden = match[1] or (_ISSUED.match(digits) and (len(digits) in (15, 16) or _passes_luhn(digits)))
    return f"****{digits[-4:]}" if is_hidden else match[0]


def _passes_luhn(digits: str) -> bool:
    return sum(sum(divmod(int(digit) << place % 2, 10)) for place, digit in enumerate(reversed(digits))) % 10 == 0
