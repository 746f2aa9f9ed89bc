"""Puts every kind of break on one scale, by how rare it is in training and how clear of the honest rows."""

import math

import numpy as np

from oddrow.methods.auto.rules.rule import Curve

MISTAKES = 0.02  # breaks in more of the rows than this are a practice, such as discounts, and not mistakes
FEW_MISTAKES = 2  # that any table may have
CLEAR_BONUS = 7.0  # for a plain break: it flags one in a table of a dozen rows
RAREST = 3e-5  # no sample shows a smaller share, so that no rule wins by the size of its table

_PRACTICE = 0.1  # where so many rows break a rule, a break earns no bonus
_PER_DOUBLING, _PER_FAR_DOUBLING = 4.0, 0.05  # of the honest rows' reach; past the full bonus it only keeps the order
_MARGIN = 0.25  # doublings that earn nothing, since the reach is itself an estimate
_TAIL_POWER = 4  # the honest rows' tail is taken to fall no faster, however few of them the sample shows
_REACH_OF_PRACTICE = 0.85  # of its rows; the rest may still be mistakes
_DOUBLINGS = np.concatenate([np.arange(0, 5, 0.25), np.arange(5, 24, 0.5), [32, 64]])


def fit_curve(deviations: np.ndarray, least_reach: float, may_be_many: bool = False, doubt: float = 0.0) -> Curve:
    """The curve for a rule with these deviations in training, less ``doubt`` nats.

    Mistakes ``may_be_many`` if the rule is exact and cannot be a coincidence, as two mostly equal columns can.
    """
    ascending = np.sort(deviations[deviations == deviations])
    sides, n_rows = (-ascending[ascending < 0][::-1], ascending[ascending > 0]), len(ascending)
    # A practice goes one way. Breaks that go both ways alike are mistakes, even when there are many.
    fewer, more = sorted(map(len, sides))
    are_mistakes = may_be_many and 3 * fewer >= more and fewer + more <= _PRACTICE * n_rows
    (low, of_low), (high, of_high) = (
        _side(sizes, n_rows, 0.0 if are_mistakes else reach(sizes, n_rows), least_reach, doubt) for sizes in sides
    )
    return Curve(np.concatenate([-low[::-1], [0], high]), np.concatenate([-of_low[::-1], [0], of_high]))


def reach(ascending: np.ndarray, n_rows: int) -> float:
    """How far above 0 the honest rows lie. That is 0 if few enough lie there for all to be mistakes."""
    n_above, allowed = len(ascending) - ascending.searchsorted(0, "right"), max(MISTAKES * n_rows, FEW_MISTAKES)
    beyond = max(min(allowed, (1 - _REACH_OF_PRACTICE) * n_above), FEW_MISTAKES)
    return ascending.item(-1 - int(beyond)) if n_above > allowed else 0.0


def _side(
    sizes: np.ndarray, n_rows: int, honest: float, least_reach: float, doubt: float
) -> tuple[np.ndarray, np.ndarray]:
    """The points for the ascending sizes of the deviations on one side, of which ``honest`` is the reach."""
    points = max(honest, least_reach) * 2**_DOUBLINGS
    shares = np.maximum(len(sizes) - sizes.searchsorted(points), 1) / n_rows
    shares = np.maximum(shares, np.maximum(MISTAKES * 2 ** (-_TAIL_POWER * _DOUBLINGS), RAREST))
    bonus = np.minimum(_PER_DOUBLING * (_DOUBLINGS - _MARGIN).clip(0), CLEAR_BONUS) + _PER_FAR_DOUBLING * _DOUBLINGS
    return points, np.maximum(bonus - np.log(shares) - doubt, 1)


def of_plain_break(share: np.ndarray | float, local_share: np.ndarray | float, bonus: np.ndarray | float) -> np.ndarray:
    """For a break that has no size. ``share`` of all rows are as odd, and ``local_share`` of the row's peers."""
    clearness = np.log(_PRACTICE / np.maximum(local_share, MISTAKES)) / math.log(_PRACTICE / MISTAKES)
    return bonus * clearness.clip(0) - np.log(np.maximum(share, RAREST))
