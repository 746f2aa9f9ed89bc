"""Whether verdicts helped, by cross-validation: each reviewed row is scored by a model that was not told of it."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from oddrow.detector.fitted import FittedDetector
from oddrow.errors import OddrowError
from oddrow.evaluation.curve import trace_curve
from oddrow.feedback.teach import teach
from oddrow.methods.taught.model import TaughtModel
from oddrow.text.plurals import counted

_FOLDS = 5
_FEWEST_OF_A_KIND = 3  # with fewer, no order of the rows is unlikely enough to mean anything
_RESAMPLES, _RESAMPLED_ROWS = 200, 2000
_SURE = 0.9  # of the resamples must agree on a gain or a loss

Outcome = Literal["helped", "hurt", "unclear"]
_OUTCOMES = {
    "helped": "That helped.",
    "hurt": "That made the ranking worse; check the verdicts for mistakes.",
    "unclear": "Whether that helped is not clear yet.",
}


@dataclass(frozen=True)
class Learning:
    """What a detector was taught, and what that was worth. Each pair is without the verdicts, then with them.

    Attributes
    ----------
    confirmed, fine : int
        How many distinct rows have each verdict.
    confirmed_flagged, fine_flagged : pair of int
        How many of them are flagged.
    average_precision : pair of float, or None
        Among the reviewed rows. It needs three of each kind.
    outcome : {"helped", "hurt", "unclear"}
        Whether the change in average precision, or else in the mistaken flags, is more than chance.
    """

    confirmed: int
    fine: int
    confirmed_flagged: tuple[int, int]
    fine_flagged: tuple[int, int]
    average_precision: tuple[float, float] | None
    outcome: Outcome

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return asdict(self)

    def __str__(self) -> str:
        total = counted(self.confirmed + self.fine, "verdict")
        lines = [
            f"Learned from {total}: {self.confirmed:,} confirmed, {self.fine:,} fine.",
            f"{_OUTCOMES[self.outcome]} On reviewed rows that were held out in turn:",
        ]
        if self.average_precision:
            lines.append("  average precision went from {:.2f} to {:.2f}".format(*self.average_precision))
        for kind, n_rows, (before, after) in (
            ("confirmed", self.confirmed, self.confirmed_flagged),
            ("fine", self.fine, self.fine_flagged),
        ):
            lines += [f"  {kind} rows that are flagged went from {before:,} to {after:,} of {n_rows:,}"] * bool(n_rows)
        return "\n".join(lines)


def cross_validate(detector: FittedDetector) -> Learning:
    """The worth of a taught detector's verdicts."""
    model = detector.model
    if not isinstance(model, TaughtModel) or detector.background is None:
        raise OddrowError("this detector has been taught no verdicts; use the one that learn(rows, verdicts) returns")
    lessons, background = model.lessons, detector.background.for_saving().seen_by(model.signals, detector.layout)
    is_confirmed, before, after = lessons.verdicts > 0, lessons.rows.scores, np.empty(len(lessons))
    folds = np.argsort(np.argsort(is_confirmed, kind="stable")) % _FOLDS  # each gets its share of both kinds
    for fold in np.unique(folds):
        told, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        other = teach(model.untaught, model.blend.flagged_from, background, lessons[told], detector.seed)
        after[held_out] = other.score_kept(lessons.rows[held_out])
    flags = np.array([before >= model.blend.flagged_from, after >= detector.cut.threshold])
    n_confirmed, n_fine = lessons.n_confirmed, len(lessons) - lessons.n_confirmed
    precisions, resamples = None, _resamples(is_confirmed)
    if min(n_confirmed, n_fine) >= _FEWEST_OF_A_KIND:
        precisions = _precision(is_confirmed, before), _precision(is_confirmed, after)
        gains = [
            _precision(is_confirmed[rows], after[rows]) - _precision(is_confirmed[rows], before[rows])
            for rows in resamples
        ]
    else:
        is_right = (flags == is_confirmed).astype(int)
        gains = [(is_right[1] - is_right[0])[rows].sum() for rows in resamples]
    signs = np.sign(gains) * (len(lessons) >= 2 * _FEWEST_OF_A_KIND)
    outcome: Outcome = "helped" if (signs > 0).mean() >= _SURE else "hurt" if (signs < 0).mean() >= _SURE else "unclear"
    confirmed_flagged, fine_flagged = (
        tuple(flags[:, rows].sum(axis=1).tolist()) for rows in (is_confirmed, ~is_confirmed)
    )
    return Learning(n_confirmed, n_fine, confirmed_flagged, fine_flagged, precisions, outcome)


def _precision(is_confirmed: np.ndarray, scores: np.ndarray) -> float:
    return trace_curve(is_confirmed, scores).average_precision


def _resamples(is_confirmed: np.ndarray) -> np.ndarray:
    """Rows drawn with replacement from each kind."""
    random, share = np.random.default_rng(0), min(1.0, _RESAMPLED_ROWS / len(is_confirmed))
    kinds = [rows for rows in (np.flatnonzero(is_confirmed), np.flatnonzero(~is_confirmed)) if len(rows)]
    return np.hstack([random.choice(rows, (_RESAMPLES, int(np.ceil(share * len(rows))))) for rows in kinds])
