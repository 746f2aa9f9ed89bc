"""Shares and scores as text, the same in the terminal, the plots and the report."""

from decimal import ROUND_FLOOR, Context


def percent(share: float) -> str:
    """A share with one decimal, or as many more as it takes not to pass for 0% or 100%."""
    if share in (0, 1):
        return f"{share:.0%}"
    margin = 100 * min(share, 1 - share)
    decimals = next((places for places in range(1, 9) if margin >= 10.0 ** (1 - places)), 9)
    return f"{share:.{decimals}%}"


def score_text(score: float) -> str:
    return f"{score:.3f}" if score == 0 or 0.01 <= abs(score) < 1e4 else f"{score:.3g}"


def typable(threshold: float) -> str:
    """A threshold in six digits, rounded down, so that typing it still flags the row whose score it is."""
    return f"{float(Context(6, ROUND_FLOOR).create_decimal(repr(float(threshold)))):.6g}"
