"""What it costs in false alarms to catch a desired share of the anomalies, and how sure that figure is."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from oddrow.errors import OddrowError
from oddrow.evaluation.curve import Curve

CONFIDENCE = 0.95
_TAIL = (1 - CONFIDENCE) / 2


@dataclass(frozen=True)
class OperatingPoint:
    """The threshold for ``desired_tpr``. The intervals are for new rows like these."""

    desired_tpr: float
    threshold: float
    tpr: float
    fpr: float
    alerts: int
    tpr_interval: tuple[float, float]  # what this threshold would catch
    fpr_interval: tuple[float, float]  # what the desired TPR would cost
    alerts_interval: tuple[int, int]

    @property
    def is_cost_bounded(self) -> bool:
        """False where the anomalies are too few to rule out that the desired TPR takes flagging every row."""
        return self.fpr_interval[1] < 1


def operating_point(curve: Curve, tpr: float) -> OperatingPoint:
    """The highest threshold that catches the share ``tpr`` of the anomalies, with 95% intervals for its cost."""
    if not 0 < tpr <= 1:
        raise OddrowError(f"tpr must be above 0 and at most 1, not {tpr}")
    point = np.searchsorted(curve.tpr, tpr)
    caught, normal = int(curve.caught[point]), curve.normal_rows
    # Two things are uncertain: where the threshold belongs, and how many normal rows lie above a given one.
    false_alarms = np.r_[0, curve.false_alarms, normal]
    fewest, most = false_alarms[np.searchsorted(np.r_[0, curve.caught], _rank_interval(curve.anomalies, tpr))]
    low, high = _wilson_interval(int(fewest), normal)[0], _wilson_interval(int(most), normal)[1]
    return OperatingPoint(
        desired_tpr=tpr,
        threshold=float(curve.thresholds[point]),
        tpr=caught / curve.anomalies,
        fpr=float(curve.fpr[point]),
        alerts=caught + int(curve.false_alarms[point]),
        tpr_interval=_wilson_interval(caught, curve.anomalies),
        fpr_interval=(low, high),
        alerts_interval=(caught + math.floor(low * normal), caught + math.ceil(high * normal)),
    )


def _rank_interval(n: int, tpr: float) -> tuple[int, int]:
    """The ranks of two of ``n`` anomalies whose scores enclose the true threshold; 0 or n + 1 if there are too few.

    The number of anomalies above the true threshold is binomial, whatever the scores' distribution.
    """
    if tpr == 1:
        return n, n + 1
    above = np.arange(n)
    steps = np.log((n - above) / (above + 1) * tpr / (1 - tpr))
    cumulative = np.cumsum(np.exp(n * math.log1p(-tpr) + np.r_[0, np.cumsum(steps)]))
    fewest, most = np.searchsorted(cumulative, [_TAIL, 1 - _TAIL])
    return int(fewest), int(most) + 1


def _wilson_interval(count: int, total: int) -> tuple[float, float]:
    z = NormalDist().inv_cdf(1 - _TAIL)
    centre = (count + z * z / 2) / (total + z * z)
    half = z * math.sqrt(count * (total - count) / total + z * z / 4) / (total + z * z)
    return (centre - half if count else 0.0), (centre + half if count < total else 1.0)
