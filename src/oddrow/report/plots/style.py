"""The look that every picture shares, and how a picture becomes bytes."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from oddrow.errors import OddrowError
from oddrow.runtime.progress import listener
from oddrow.text.escaping import printable

# This red and blue differ under every common colour blindness. Position or marker tells them apart in grey.
RED, BLUE = "#c9371f", "#3f7fbf"
INK, MUTED, RULE = "#1c2430", "#5a6575", "#dde2e9"
SIZE = (5.6, 3.9)
WIDE = (10.0, 4.4)

Panels = tuple[Axes, ...]
Picture = Axes | Panels


def new_panels(rows: int = 1, columns: int = 1, size: tuple[float, float] = SIZE, **layout: Any) -> Panels:
    """The axes of a new figure."""
    return tuple(Figure(size, layout="constrained").subplots(rows, columns, squeeze=False, **layout).flat)


def dress(ax: Axes | None, title: str, x: str = "", y: str = "", size: tuple[float, float] = SIZE) -> Axes:
    """Title, label and style ``ax``, or the axes of a new figure."""
    ax = new_panels(size=size)[0] if ax is None else ax
    ax.set_title(literal(title, 120), loc="left", color=INK, fontsize=11, fontweight="bold", wrap=True)
    ax.set_xlabel(x, color=MUTED)
    ax.set_ylabel(y, color=MUTED)
    ax.tick_params(which="both", color=RULE, labelcolor=MUTED, labelsize=9)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(RULE)
    ax.set_axisbelow(True)
    return ax


def legend(ax: Axes, **placement: Any) -> None:
    ax.legend(fontsize=9, labelcolor=INK, edgecolor="none", framealpha=0.85, **placement)


def literal(text: object, width: int = 32) -> str:
    """A user's text as a label: shortened, with control characters visible and no dollar sign starting mathtext."""
    return printable(str(text), width).replace("$", r"\$")


def column_labels(names: Sequence[str] | None, count: int) -> list[str]:
    if names is not None and len(names) != count:
        raise OddrowError(f"got {len(names)} names for {count} columns")
    return [f"column {j}" for j in range(count)] if names is None else [literal(name) for name in names]


def whole_numbers() -> FuncFormatter:
    return FuncFormatter(lambda value, _: f"{value:,.0f}")


def render(picture: Picture, image_format: str) -> bytes:
    """The figure of ``picture`` as PNG or SVG; the same bytes for the same picture."""
    figure = (picture if isinstance(picture, Axes) else picture[0]).get_figure(root=True)
    assert figure is not None
    image = io.BytesIO()
    metadata = {"Date": None, "Creator": None, "Format": None, "Type": None} if image_format == "svg" else None
    # In SVG text stays text, so the viewer's fonts draw the scripts that Matplotlib's font lacks.
    settings = matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "oddrow"})
    with settings, warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing from")
        figure.savefig(image, format=image_format, dpi=150, metadata=metadata, facecolor="white")
    if image_format == "png" and any(str(warning.message).startswith("Glyph") for warning in caught):
        listener().note("the PNG font lacks some characters of your column names; --plot-format svg shows them")
    if image_format == "svg":  # Arial is narrower than the font that was measured, so it always fits
        return image.getvalue().replace(b"</style>", b"text{font-family:Arial,sans-serif!important}</style>", 1)
    return image.getvalue()
