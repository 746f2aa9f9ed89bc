"""Which rows are flagged. Every rule comes down to one threshold, so rows with equal scores are treated alike."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from oddrow.errors import OddrowError
from oddrow.evaluation.thresholds import threshold_for_tpr
from oddrow.evaluation.wording import typable


@dataclass(frozen=True)
class Cut:
    """Rows that score ``threshold`` or more are flagged; ``rule`` says in words which those are."""

    TAG = "cut/1"

    threshold: float
    rule: str

    def check(self) -> None:
        if math.isnan(self.threshold):
            raise OddrowError("the threshold is not a number")


def cut_above(score: float, rule: str) -> Cut:
    """The cut that leaves rows of exactly this score unflagged."""
    return Cut(math.nextafter(score, math.inf), rule)


@dataclass(frozen=True)
class CutRequest:
    """The user's choice of at most one way to set the cut. It is false when there is none."""

    top: int | None = None
    rate: float | None = None
    tpr: float | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        given = [f"--{name}" for name, value in vars(self).items() if value is not None]
        if len(given) > 1:
            raise OddrowError(f"{' and '.join(given)} each decide what is flagged; give only one of them")
        if self.top is not None and not (isinstance(self.top, Integral) and self.top >= 1):
            raise OddrowError(f"top must be a whole number of rows, 1 or more, not {self.top!r}")
        for name, share in ("rate", self.rate), ("tpr", self.tpr):
            if share is not None and not (isinstance(share, Real) and 0 < share <= 1):
                raise OddrowError(f"{name} must be above 0 and at most 1 (0.05 means 5%), not {share!r}")
        if self.threshold is not None and not (isinstance(self.threshold, Real) and math.isfinite(self.threshold)):
            raise OddrowError(f"threshold must be a finite number, not {self.threshold!r}")

    def __bool__(self) -> bool:
        return (self.top, self.rate, self.tpr, self.threshold) != (None, None, None, None)

    def resolve(self, scores: np.ndarray, known: np.ndarray | None) -> Cut:
        """The threshold that this request comes to on these scores. ``known`` holds labels: 1, 0, or -1 for none."""
        if self.threshold is not None:
            return self.cut_at(self.threshold)
        if self.tpr is not None:
            if known is None:
                raise OddrowError("--tpr needs known anomalies; fit with --label and their column")
            return self.cut_at(threshold_for_tpr(known[known >= 0], scores[known >= 0], self.tpr)[0])
        if not len(scores):
            return self.cut_at(math.inf)
        count = self.count(len(scores))
        position = max(0, len(scores) - count)
        threshold = np.partition(scores, position)[position]
        return self.cut_at(threshold, tied=int(np.count_nonzero(scores >= threshold)) - count)

    def count(self, n_rows: int) -> int:
        """How many of ``n_rows`` rows ``top`` or ``rate`` asks for; 0 for the other requests."""
        if self.rate is not None:
            return max(1, math.ceil(round(self.rate * n_rows, 9)))  # 0.07 * 100 is a hair above 7
        return int(self.top or 0)

    def cut_at(self, threshold: float, tied: int = 0) -> Cut:
        """This request in words, once its threshold is known. ``tied`` rows were flagged beyond those asked for."""
        if self.threshold is not None:
            rule = f"scores of {self.threshold:g} or more"
        elif self.tpr is not None:
            rule = f"enough to catch {100 * self.tpr:g}% of the labelled anomalies"
        else:
            rule = f"the top {self.top:,}" if self.rate is None else f"the top {100 * self.rate:g}%"
        ties = f", and {tied:,} more with the same score as the last" if tied > 0 else ""
        return Cut(float(threshold), rule + ties)

    def lasting(self, cut: Cut) -> Cut:
        """A cut that was resolved on the training rows, worded for the rows that are scored later."""
        if self and self.threshold is None:
            return Cut(cut.threshold, f"scores of {typable(cut.threshold)} or more; in training that was {cut.rule}")
        return cut
