"""Finds against verdicts, for a simulated review."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from oddrow.feedback.simulation import SimulatedReview
from oddrow.report.plots.style import BLUE, MUTED, RED, dress, legend, whole_numbers


def finds(review: SimulatedReview, ax: Axes | None = None) -> Axes:
    """How many anomalies a review finds as it goes, with learning and without."""
    ax = dress(ax, f"Finds in a review, of {review.n_anomalies:,} anomalies", "Verdicts given", "Anomalies found")
    verdicts = np.arange(len(review.rows) + 1)
    by_chance = verdicts * review.n_anomalies / review.n_labelled
    lines = (
        (np.r_[0, review.finds], f"learning after every {review.round_size:,}", RED, "-", 2.2),
        (np.r_[0, review.untaught_finds], "without learning", BLUE, "--", 1.8),
        (by_chance, "by chance", MUTED, ":", 1.2),
    )
    for found, name, colour, dashes, width in lines:
        ax.plot(verdicts, found, color=colour, linestyle=dashes, linewidth=width, label=f"{name}: {found[-1]:,.0f}")
    ax.set_xlim(0, verdicts[-1])
    ax.set_ylim(0, 1.08 * max(1, *(found[-1] for found, *_ in lines)))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(whole_numbers())
    legend(ax, loc="upper left")
    return ax
