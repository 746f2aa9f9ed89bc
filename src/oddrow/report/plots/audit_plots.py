"""The pictures of an audit: one party's payments, and the ledger's leading digits."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from oddrow.cases.benford import PAIRS, Digits
from oddrow.report.plots.style import INK, MUTED, RED, RULE, WIDE, dress, legend, literal, whole_numbers

_GREY = "#a9b5c5"
_GRID = (70, 22)  # ordinary payments that share a cell of this grid are one dot, which bounds the picture's size
_CASE_GRID = (140, 60)
_FEW_DOTS = 5  # of a case; only so few can each say how many rows they stand for
_SPIKE = 1.25  # times the expected count


def draw_party(
    across: np.ndarray, amounts: np.ndarray, in_case: np.ndarray, span: np.ndarray, name: str, limit: float | None
) -> Axes:
    """A party's amounts by date or by quantity, over the whole ledger's ``span``, with those of a case in red."""
    is_dated = across.dtype.kind == "M"
    ax = dress(None, "", x="" if is_dated else literal(name), size=(5.6, 2.3))
    is_wide = amounts.max() > 30 * amounts.min()
    x = across.astype(np.float64) if is_dated else np.log(across)
    y = np.log(amounts) if is_wide else amounts
    for chosen, grid, colour, size, label in (
        (~in_case, _GRID, _GREY, 5, "its other rows"),
        (in_case, _CASE_GRID, RED, 7, "this case"),
    ):
        cells = _steps(x, grid[0]) * (grid[1] + 1) + _steps(y, grid[1])
        _, firsts, counts = np.unique(cells[chosen], return_index=True, return_counts=True)
        rows = np.flatnonzero(chosen)[firsts]
        if colour == RED and len(rows) <= _FEW_DOTS:
            for row, count in zip(rows[counts > 1], counts[counts > 1], strict=True):
                place = across[row], amounts[row]
                ax.annotate(f"\u00d7{count}", place, (5, 4), textcoords="offset points", color=RED, fontweight="bold")
        if len(rows):
            ax.plot(
                across[rows],
                amounts[rows],
                "o",
                color=colour,
                ms=size,
                mec="white",
                mew=0.5,
                label=label,
                clip_on=False,
            )
    if limit is not None:
        ax.axhline(limit, color=INK, linestyle="--", linewidth=1, label=f"{limit:,.0f}", zorder=1)
    if is_wide:
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(numticks=6))
        ax.yaxis.set_minor_locator(LogLocator(subs=[]))
    else:
        ax.set_ylim(0, 1.12 * max(amounts.max(), limit or 0))
    ax.yaxis.set_major_formatter(FuncFormatter(_plain))
    if is_dated:
        margin = (span[1] - span[0]) // 40 + 1
        ax.set_xlim(span[0] - margin, span[1] + margin)
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
    else:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(numticks=5))
        ax.xaxis.set_major_formatter(FuncFormatter(_plain))
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.grid(axis="y", color=RULE, linewidth=0.6)
    legend(ax, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0, ncols=3, handletextpad=0.3, columnspacing=1)
    return ax


def _steps(values: np.ndarray, count: int) -> np.ndarray:
    return np.round((values - values.min()) / (np.ptp(values) or 1) * count).astype(np.int64)


def _plain(value: float, _: object) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:g}"


def draw_digits(digits: Digits) -> Axes:
    """How many amounts start with each two digits, beside Benford's law."""
    ax = dress(None, "", x="First two digits", y="Amounts", size=(WIDE[0], 3.2))
    excess = digits.counts - digits.expected
    is_spike = (digits.counts > _SPIKE * digits.expected) & (excess > 4 * np.sqrt(digits.expected))
    ax.bar(PAIRS[~is_spike], digits.counts[~is_spike], color=_GREY, label="this ledger")
    if is_spike.any():
        ax.bar(PAIRS[is_spike], digits.counts[is_spike], color=RED, label="well above the law")
    tallest = [place for place in np.argsort(-excess, kind="stable") if is_spike[place]][:6]
    for place in tallest:
        side = "right" if place + 1 in tallest else "left" if place - 1 in tallest else "center"
        ax.text(PAIRS[place], digits.counts[place], f" {PAIRS[place]} ", ha=side, va="bottom", fontsize=9, color=MUTED)
    ax.plot(PAIRS, digits.expected, color=INK, linewidth=1.3, label="Benford's law")
    ax.set_xlim(8, 101)
    ax.set_xticks([*range(10, 100, 10), 99])
    ax.yaxis.set_major_formatter(whole_numbers())
    ax.grid(axis="y", color=RULE, linewidth=0.6)
    legend(ax, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0, ncols=3)
    return ax
