"""How the scores are spread."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from oddrow.evaluation.curve import Curve
from oddrow.evaluation.metrics import Confusion
from oddrow.evaluation.score_counts import ScoreCounts, count_labelled, count_scores
from oddrow.report.plots.style import BLUE, INK, MUTED, RED, RULE, Panels, dress, new_panels, whole_numbers
from oddrow.text.formats import percent

_BINS = 60


def scores(
    scores: Any, y: Any = None, *, threshold: float | None = None, trees: int | None = None, ax: Any = None
) -> Axes | Panels:
    """A histogram of scores or, with labels, the normal rows' above the anomalies'.

    Parameters
    ----------
    scores : array-like of shape (n,)
        Higher is more anomalous.
    y : array-like of shape (n,), optional
        1 for an anomaly and 0 otherwise.
    threshold : float, optional
        Drawn as a line. With labels, the TPR, FPR and F1 of flagging ``score >= threshold`` are shown.
    trees : int, optional
        The size of the forest, for the caption.
    ax : Axes, or with labels a pair of them, optional

    Returns
    -------
    Axes, or with labels the upper and the lower

    Examples
    --------
    >>> upper, lower = scores([0.4, 0.5, 0.6, 0.8], [0, 0, 0, 1], threshold=0.7)
    """
    if y is None:
        return histogram(count_scores(scores), threshold, trees, ax)
    return separation(count_labelled(y, scores), threshold, trees, ax)


def histogram(counts: ScoreCounts, threshold: float | None, trees: int | None, ax: Axes | None = None) -> Axes:
    """All rows' scores, red from the threshold up."""
    ax = dress(ax, "Anomaly scores", y="Rows (log scale)")
    edges = _lay_out(ax, counts, threshold)
    is_flagged = np.zeros(len(counts.scores), bool) if threshold is None else counts.scores >= threshold
    tallest = _bars(ax, counts.scores, counts.rows * ~is_flagged, edges, BLUE)
    _count_axis(ax, max(tallest, _bars(ax, counts.scores, counts.rows * is_flagged, edges, RED)), log=True)
    facts = _size(counts, trees)
    if threshold is not None:
        _mark(ax, threshold, edges)
        facts.append(f"{counts.rows[is_flagged].sum():,} flagged at {threshold:.4g} or more")
    _caption(ax, [facts])
    return ax


def separation(
    counts: ScoreCounts,
    threshold: float | None,
    trees: int | None,
    axes: Panels | None = None,
    title: str = "Normal against anomalous scores",
) -> Panels:
    """The normal rows' scores above the anomalies', on one axis."""
    upper, lower = new_panels(2, sharex=True) if axes is None else axes
    dress(upper, title, y="Normal rows\n(log scale)")
    dress(lower, "", y="Anomalies")
    for ax, rows, colour in (upper, counts.normal_rows, BLUE), (lower, counts.anomalies, RED):
        edges = _lay_out(ax, counts, threshold)
        _count_axis(ax, _bars(ax, counts.scores, rows, edges, colour), log=ax is upper)
        if threshold is not None:
            _mark(ax, threshold, edges)
    upper.set_xlabel("")
    lines = [[*_size(counts, trees), f"average precision {Curve.from_counts(counts).average_precision:.3f}"]]
    if threshold is not None:
        flags = Confusion.from_counts(counts, threshold)
        rates = [f"TPR {percent(flags.recall)}", f"FPR {percent(flags.fpr)}", f"F1 {flags.f1:.3f}"]
        lines.append([f"threshold {threshold:.4g}", *rates])
    _caption(upper, lines)
    return upper, lower


def _lay_out(ax: Axes, counts: ScoreCounts, threshold: float | None) -> np.ndarray:
    """Scale the score axis and return the bins' edges. One edge is the threshold, so that no bar straddles it."""
    finite = counts.scores[np.isfinite(counts.scores)]
    cut = [threshold] if threshold is not None and np.isfinite(threshold) else []
    ends = np.r_[finite[:1], finite[-1:], cut]
    low, high = (ends.min(), ends.max()) if len(ends) else (0.0, 1.0)
    if high - low <= max(1e-13 * abs(high), 1e-300):
        low, high = low - max(abs(low), 1) / 2, high + max(abs(high), 1) / 2
    # A few huge scores would squeeze every other row into one bar.
    median, most = counts.scores[np.searchsorted(np.cumsum(counts.rows), np.array([0.5, 0.9]) * counts.rows.sum())]
    is_stretched = low >= 0 and most > 0 and high - low > 10 * (most - low) and high > 5 * most
    if is_stretched and low > most / 100:
        ax.set_xscale("log")
    elif is_stretched:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(median or most)))
    if is_stretched:
        if high < 300 * low and ax.get_xscale() == "log":
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlabel("Anomaly score" + " (log scale)" * int(is_stretched), color=MUTED)
    scale = ax.xaxis.get_transform()
    first, last, anchor = scale.transform(np.array([low, high, *(cut or [low])]))
    width = (last - first) / _BINS
    places = np.arange(np.floor((first - anchor) / width), np.floor((last - anchor) / width) + 2)
    edges = scale.inverted().transform(anchor + width * places)
    edges[places == 0] = cut or low
    ax.set_xlim(*scale.inverted().transform(anchor + width * (places[[0, -1]] + [-1, 1])))
    return edges


def _bars(ax: Axes, values: np.ndarray, rows: np.ndarray, edges: np.ndarray, colour: str) -> float:
    heights = np.histogram(np.clip(values, edges[0], edges[-1]), edges, weights=rows)[0]
    ax.stairs(heights, edges, fill=True, color=colour, linewidth=0)
    return float(heights.max())


def _count_axis(ax: Axes, tallest: float, log: bool) -> None:
    if log:
        ax.set_yscale("log")
        ax.set_ylim(0.6, max(1.5 * tallest, 10))
        ax.yaxis.set_minor_locator(NullLocator())
    else:
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    ax.yaxis.set_major_formatter(whole_numbers())
    ax.grid(axis="y", color=RULE, linewidth=0.6)


def _mark(ax: Axes, threshold: float, edges: np.ndarray) -> None:
    ax.axvline(float(np.clip(threshold, edges[0], edges[-1])), color=INK, linestyle="--", linewidth=1.1)


def _size(counts: ScoreCounts, trees: int | None) -> list[str]:
    return [f"N = {counts.rows.sum():,}", *([f"{trees:,} trees"] if trees else [])]


def _caption(ax: Axes, lines: list[list[str]]) -> None:
    """Facts between the title and the bars, where they cannot cover any."""
    text = "\n".join("  ·  ".join(facts) for facts in lines)
    ax.annotate(text, (0, 1), (0, 5), "axes fraction", "offset points", va="bottom", color=MUTED, fontsize=9)
    title = ax.get_title("left")
    ax.set_title(title, loc="left", pad=10 + 11 * len(lines), color=INK, fontsize=11, fontweight="bold")
