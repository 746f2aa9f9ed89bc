"""Line plots: ROC, precision against recall, and the k-distance curve."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from oddrow.errors import OddrowError
from oddrow.evaluation.curve import Curve, trace_curve
from oddrow.evaluation.metrics import Confusion
from oddrow.report.plots.style import BLUE, INK, MUTED, RED, RULE, dress, legend, literal, whole_numbers

# Okabe and Ito's colours, each with its own dashes.
_LINES = [
    ("#0072b2", "-"),
    ("#d55e00", "--"),
    ("#009e73", "-."),
    ("#cc79a7", ":"),
    ("#000000", (0, (6, 2, 1, 2, 1, 2))),
    ("#e69f00", (0, (8, 1.5))),
]
_STEPS = 2000


def roc(y: Any, scores: Any, *, name: str | None = None, ax: Axes | None = None) -> Axes:
    """The ROC curve. Call it again with the same ``ax`` to compare methods.

    Parameters
    ----------
    y, scores : array-like of shape (n,)
        1 for an anomaly and 0 otherwise; higher is more anomalous.
    name : str, optional
        What the legend calls this curve.
    ax : Axes, optional

    Examples
    --------
    >>> ax = roc([0, 0, 1, 1], [0.1, 0.6, 0.5, 0.9], name="forest")
    """
    return draw_roc([trace_curve(y, scores)], name, ax)


def precision_recall(y: Any, scores: Any, *, name: str | None = None, ax: Axes | None = None) -> Axes:
    """Precision against recall; the area under it is the average precision. Takes what `roc` takes.

    Examples
    --------
    >>> ax = precision_recall([0, 0, 1, 1], [0.1, 0.6, 0.5, 0.9])
    """
    return draw_precision_recall([trace_curve(y, scores)], name, ax)


def draw_roc(runs: Sequence[Curve], name: str | None, ax: Axes | None = None, flags: Confusion | None = None) -> Axes:
    ax = dress(ax, _title("ROC curve and AUC", runs), "Normal rows flagged (FPR)", "Anomalies caught (TPR)")
    line = _mean_line([np.divide(run.corners(), [[run.normal_rows], [run.anomalies]]) for run in runs])
    area = f"AUC {np.mean([run.roc_auc for run in runs]):.3f}"
    _draw_rates(ax, line, (0, 1), name, area, (flags.fpr, flags.recall) if flags else None)
    return ax


def draw_precision_recall(
    runs: Sequence[Curve], name: str | None, ax: Axes | None = None, flags: Confusion | None = None
) -> Axes:
    title = _title("Precision-recall curve and AP", runs)
    ax = dress(ax, title, "Anomalies caught (recall)", "Alerts that are right (precision)")
    line = _mean_line([np.array([np.r_[0, run.tpr].repeat(2)[1:-1], run.precision.repeat(2)]) for run in runs])
    chance = float(np.mean([run.anomalies / (run.anomalies + run.normal_rows) for run in runs]))
    area = f"AP {np.mean([run.average_precision for run in runs]):.3f}"
    point = (flags.recall, flags.precision) if flags and flags.flagged else None
    _draw_rates(ax, line, (chance, chance), name, area, point)
    return ax


def _title(title: str, runs: Sequence[Curve]) -> str:
    return title if len(runs) == 1 else f"{title}, mean of {len(runs):,} runs"


def _mean_line(lines: list[np.ndarray]) -> np.ndarray:
    """The mean height of lines, each a row of x and one of y. The area under it is the mean of theirs."""
    if len(lines) == 1:
        return lines[0]
    x = np.linspace(0, 1, _STEPS + 1)
    return np.array([x, np.mean([np.interp(x, *line) for line in lines], axis=0)])


def _draw_rates(
    ax: Axes,
    line: np.ndarray,
    chance: tuple[float, float],
    name: str | None,
    area: str,
    point: tuple[float, float] | None,
) -> None:
    earlier = sum(drawn.get_gid() == "curve" for drawn in ax.lines)
    if not earlier:
        ax.plot((0, 1), chance, color=MUTED, linewidth=0.8, linestyle=":", label=None if name else "chance")
    colour, dashes = next(islice(cycle(_LINES), earlier, None))
    # Of the points that fall on one spot of the picture, the first is enough.
    is_new = np.diff(np.round(np.multiply(line, _STEPS)), prepend=-1).any(axis=0)
    label = area if name is None else f"{literal(name, 16).lstrip('_')} {area.split()[-1]}"
    ax.plot(line[0][is_new], line[1][is_new], color=colour, linestyle=dashes, linewidth=1.7, label=label, gid="curve")
    if point:
        ax.plot(*point, "o", color=RED, markeredgecolor="white", markersize=8, label="the rows flagged", clip_on=False)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.02))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    legend(ax, loc="upper center", bbox_to_anchor=(0.45, -0.16), ncols=3, borderpad=0, columnspacing=1)
    ax.grid(color=RULE, linewidth=0.6)


def k_distances(
    distances: Any, *, min_samples: int | None = None, eps: float | None = None, ax: Axes | None = None
) -> Axes:
    """Each row's k-distance, in ascending order. A good ``eps`` for DBSCAN lies near the bend.

    Parameters
    ----------
    distances : array-like of shape (n,)
        In any order, such as ``sweep.k_distances(min_samples)``.
    min_samples : int, optional
        For the title.
    eps : float, optional
        Drawn as a line.
    ax : Axes, optional

    Examples
    --------
    >>> ax = k_distances([0.2, 0.1, 0.3, 2.5], min_samples=5, eps=0.4)
    """
    values = np.sort(np.asarray(distances, np.float64), axis=None)
    values = values[np.isfinite(values)]
    if not len(values):
        raise OddrowError("there are no finite distances to draw; min_samples may exceed the number of rows")
    title = "k-distance curve" + (f", min_samples = {min_samples}" if min_samples else "")
    ax = dress(ax, title, "Rows, from the most crowded to the most isolated", "Smallest eps that makes the row core")
    ranks = np.unique(np.linspace(0, len(values) - 1, _STEPS).astype(int))
    ax.plot(ranks + 1, values[ranks], color=BLUE, linewidth=1.7)
    # A few far rows would flatten the bend, and a log scale would move it, so the axis stops short of them.
    top = max(3 * values[int(0.99 * (len(values) - 1))], 1.5 * (eps or 0))
    if 0 < top < values[-1]:
        ax.set_ylim(top=top)
        ax.plot([], [], " ", label=f"{np.count_nonzero(values > top):,} off the top, up to {values[-1]:.4g}")
    if eps is not None:
        ax.axhline(eps, color=INK, linestyle="--", linewidth=1.1, label=f"eps = {eps:.4g}")
    if ax.get_legend_handles_labels()[0]:
        legend(ax, loc="upper left")
    ax.set_ylim(bottom=0)
    ax.locator_params(axis="x", nbins=5, integer=True)
    ax.xaxis.set_major_formatter(whole_numbers())
    ax.grid(color=RULE, linewidth=0.6)
    return ax
