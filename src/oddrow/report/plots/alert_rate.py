"""The alert rate over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import MaxNLocator, NullLocator

from oddrow.report.flag_groups import Timeline
from oddrow.report.plots.style import INK, MUTED, RED, RULE, SIZE, dress, legend, new_panels, whole_numbers

_DATES = date2num(np.array(["0001-01-02", "9999-12-30"], "datetime64[s]"))  # all that Matplotlib can label
_FEW_ROWS = 10
# Formats for ticks that are years, months, days, hours, minutes and seconds apart.
_TICKS = ["%Y", "%b %Y", "%d %b", "%H:%M", "%H:%M", "%H:%M"]
_FIRST_TICKS = ["%Y", "%b %Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
_OFFSETS = ["", "", "%Y", "%Y", "%d %b %Y", "%d %b %Y"]


def draw_timeline(line: Timeline) -> tuple[Axes, Axes]:
    """The share of rows flagged in each period, above the number of rows, which gives away a spike from a few."""
    upper, lower = new_panels(2, size=(SIZE[0], 3.4), sharex=True, height_ratios=(3, 1))
    dress(upper, f"Alert rate by {line.period}", y="Share of rows flagged")
    dress(lower, "", y="Rows")
    is_calendar = line.edges.dtype.kind == "M"
    edges = np.clip(date2num(line.edges), *_DATES) if is_calendar else line.edges
    # Bars are drawn as one outline, with a gap of no height between each and the next.
    gaps = np.diff(edges) * (0.08 if len(edges) < 100 else 0)
    sides = np.column_stack([edges[:-1] + gaps, edges[1:] - gaps]).ravel()
    rates, is_thin = line.flagged / np.maximum(line.rows, 1), line.rows < min(_FEW_ROWS, line.rows.max() / 10)
    bars = [(upper, rates * ~is_thin, RED, ""), (lower, line.rows, "#b9c4d2", "")]
    if (rates * is_thin).any():  # one flagged row alone is 100%, which must not set the scale
        bars.append((upper, rates * is_thin, "#f0c3ba", "few rows"))
    for ax, heights, colour, label in bars:
        outline = np.column_stack([heights, 0 * heights]).ravel()[:-1]
        ax.stairs(outline, sides, fill=True, color=colour, linewidth=0, label=label)
    upper.axhline(line.flagged.sum() / line.rows.sum(), color=INK, linestyle="--", linewidth=1, label="overall")
    legend(upper, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0, ncols=2, handlelength=1.2, columnspacing=1)
    upper.grid(axis="y", color=RULE, linewidth=0.6)
    upper.set_ylim(0, 1.08 * (rates[~is_thin].max() or rates.max() or 1))
    upper.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    upper.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    lower.yaxis.set_major_locator(MaxNLocator(2, integer=True))
    lower.yaxis.set_major_formatter(whole_numbers())
    lower.set_xlim(edges[0], edges[-1])
    if is_calendar:
        lower.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        lower.xaxis.set_major_formatter(ConciseDateFormatter(locator, None, _TICKS, _OFFSETS, _FIRST_TICKS))
        lower.xaxis.set_minor_locator(NullLocator())
        lower.xaxis.get_offset_text().set(color=MUTED, fontsize=9)
    else:
        lower.set_xticks(range(0, 25, 3), [f"{hour:02}:00" for hour in range(0, 25, 3)])
    return upper, lower
