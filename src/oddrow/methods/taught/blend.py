"""How a row's untaught score, and its distance from the cleared rows, become its *interest*.

A taught score is the row's likeness to confirmed rows plus its interest. A flagged row that repeats no cleared one has
an interest of ``flag_level`` or more. Any other row has less: a little for being odd, and a little for lying where the
review has not been. Both fade near a cleared row.
"""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from oddrow.errors import OddrowError


@dataclass(frozen=True)
class Blend:
    TAG = "blend/1"

    # Untaught scores.
    odd_from: float  # oddness rises from 0 here,
    odd_span: float  # is one half this much higher, and tends to 1
    flagged_from: float
    gross_from: float  # interest rises without limit from here,
    gross_span: float  # by 1 over this much
    # Amounts of interest.
    flag_level: float
    for_oddness: float
    for_novelty: float
    repeat_distance: float  # in radii: a flagged row that is nearer than this to a cleared one repeats it
    tail_stretch: (
        float  # added to each radius of distance for a wholly odd row, so that a few cleared ones hide no tail
    )

    def oddness(self, xp: Any, untaught: Any) -> Any:
        spans = xp.maximum(untaught - self.odd_from, 0.0) * (1 / self.odd_span)
        return 1 - 1 / (1 + spans * spans)

    def interest(self, xp: Any, untaught: Any, distances: Any) -> Any:
        """From arrays of the Array API namespace ``xp``."""
        oddness, distances = self.oddness(xp, untaught), xp.astype(distances, xp.float64)
        odd, squared = self.for_oddness * oddness, oddness * oddness
        gross = xp.maximum(untaught - self.gross_from, 0.0) * (1 / self.gross_span)
        stands = (untaught >= self.flagged_from) & (distances >= self.repeat_distance)
        is_repeat = (untaught >= self.flagged_from) & ~stands
        novelty = xp.minimum(
            xp.where(is_repeat, distances, distances * (1 + self.tail_stretch * squared * squared)), 1.0
        )
        return xp.where(stands, self.flag_level + odd + gross, (self.for_novelty + odd) * novelty)

    def check(self) -> None:
        numbers = dataclasses.asdict(self)
        if math.isnan(numbers.pop("flagged_from")) or not (
            all(map(math.isfinite, numbers.values())) and min(self.odd_span, self.gross_span) > 0
        ):
            raise OddrowError("the weights that it learned from verdicts are impossible")
