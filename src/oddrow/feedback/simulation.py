"""A review of a labelled table in which the labels give the verdicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddrow.detector.fitted import FittedDetector
from oddrow.errors import OddrowError
from oddrow.feedback.learning import Candidates
from oddrow.runtime.progress import listener

ROUND_SIZE = 10
_MOST_ROUNDS = 100  # a longer review takes larger rounds


@dataclass(frozen=True, eq=False)
class SimulatedReview:
    """``finds[i]`` is how many anomalies the first ``i + 1`` verdicts found."""

    rows: np.ndarray  # in the order of their review
    finds: np.ndarray
    untaught_finds: np.ndarray  # going down the first ranking instead
    n_anomalies: int
    n_labelled: int
    round_size: int
    detector: FittedDetector  # after the last round

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        finds = {"finds": self.finds.tolist(), "finds_without_learning": self.untaught_finds.tolist()}
        return {"verdicts": len(self.rows), "round": self.round_size, "anomalies": self.n_anomalies, **finds}

    def __str__(self) -> str:
        by_chance = len(self.rows) * self.n_anomalies / self.n_labelled
        return (
            f"A review of {len(self.rows):,} rows, learning after every {self.round_size:,}, found {self.finds[-1]:,} "
            f"of the {self.n_anomalies:,} anomalies. Without learning it finds {self.untaught_finds[-1]:,}, "
            f"and by chance {by_chance:,.1f}."
        )


def simulate_review(
    candidates: Candidates, known: np.ndarray, n_verdicts: int, verdicts: np.ndarray | None = None
) -> SimulatedReview:
    """Review the highest rows that have a label and no verdict yet, learn, and go on.

    ``known`` holds the labels: 1, 0, or -1 for none. ``verdicts`` stands in for an analyst who is sometimes wrong.
    """
    if n_verdicts < 1:
        raise OddrowError(f"--review takes a number of verdicts, 1 or more, not {n_verdicts}")
    waiting, verdicts = np.flatnonzero(known >= 0), known if verdicts is None else verdicts
    n_labelled, n_verdicts = len(waiting), min(n_verdicts, len(waiting))
    size, rows, detector = max(ROUND_SIZE, -(-n_verdicts // _MOST_ROUNDS)), waiting[:0], candidates.detector
    untaught = waiting[_highest(candidates.scores(detector)[waiting], n_verdicts)]
    while len(rows) < n_verdicts:
        places = _highest(candidates.scores(detector)[waiting], min(size, n_verdicts - len(rows)))
        rows, waiting = np.append(rows, waiting[places]), np.delete(waiting, places)
        detector = candidates.learn(rows, verdicts[rows])
        listener().advance("Reviewing", len(rows), n_verdicts)
    finds = np.cumsum(known[rows]), np.cumsum(known[untaught])
    return SimulatedReview(rows, *finds, int(np.count_nonzero(known == 1)), n_labelled, size, detector)


def _highest(scores: np.ndarray, count: int) -> np.ndarray:
    """Highest first; equal scores keep their order."""
    rows = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]
