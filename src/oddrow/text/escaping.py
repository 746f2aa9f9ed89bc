"""Users' text, made safe to print."""

import re

from oddrow.text.cards import masked

# Control characters, line separators, and the marks that reverse the direction of what follows.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, width: int | None = None) -> str:
    """``text`` on one line with its control characters spelled out and card numbers masked, cut to ``width``."""
    shown = _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], masked(text))
    return shown if width is None or len(shown) <= width else shown[: width - 1] + "…"


def quoted(value: object) -> str:
    """A cell or a name as it appears in a message."""
    return f"'{printable(str(value), 60)}'"
