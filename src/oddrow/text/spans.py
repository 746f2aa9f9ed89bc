"""Ranges and lengths of time, in words."""

from oddrow.text.plurals import counted

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


def span(first: str, last: str) -> str:
    """Such as "2.90 to 7.40", or one value where both ends read the same."""
    return first if first == last else f"{first} to {last}"


def duration(seconds: float) -> str:
    """Such as "3 hours": a whole number of the largest unit that rounds well."""
    unit, size = next((pair for pair in _UNITS if seconds >= 1.5 * pair[1]), _UNITS[-1])
    return counted(round(seconds / size), unit)
