"""Which rows are flagged. Every rule comes down to one threshold, so rows with equal scores are treated alike."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from oddrow.errors import OddrowError
from oddrow.text.formats import typable


@dataclass(frozen=True)
class Cut:
    """Rows that score ``threshold`` or more are flagged; ``rule`` says in words which those are."""

    TAG = "cut/1"

    threshold: float
    rule: str

    def check(self) -> None:
        if math.isnan(self.threshold):
            raise OddrowError("the threshold is not a number")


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
        return self.needs_ranks or self.threshold is not None

    @property
    def needs_ranks(self) -> bool:
        """Whether its threshold depends on every row's score."""
        return (self.top, self.rate, self.tpr) != (None, None, None)

    def count(self, n_rows: int) -> int:
        """How many of ``n_rows`` rows ``top`` or ``rate`` asks for."""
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

    def fixed(self, default: Cut) -> Cut:
        """The cut of a request that needs no ranks."""
        return default if self.threshold is None else self.cut_at(self.threshold)

    def lasting(self, cut: Cut) -> Cut:
        """A cut that was found on the training rows, worded for the rows that are scored later."""
        if self.needs_ranks:
            return Cut(cut.threshold, f"scores of {typable(cut.threshold)} or more; in training that was {cut.rule}")
        return cut
