"""What a section of the page is made of."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

PICTURES = "images"


class Claim(NamedTuple):
    """A line of the summary. ``holds`` is None when the data at hand cannot settle it."""

    text: str
    holds: bool | None
    evidence: str


class Picture(NamedTuple):
    name: str
    description: str
    figure: Figure


class Section(NamedTuple):
    title: str
    blocks: Sequence[str | Picture]  # paragraphs, tables and pictures
    claims: Sequence[Claim] = ()


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, cells)) + " |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def listed(words: Iterable[str]) -> str:
    """Words as in a sentence: "a, b and c", or "none"."""
    *others, last = list(words) or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def spread(values: Sequence[float] | np.ndarray, decimals: int) -> str:
    """The median, and the range in brackets."""
    return "{:.{n}f} ({:.{n}f} to {:.{n}f})".format(*np.quantile(values, [0.5, 0, 1]), n=decimals)


def claim_of_each(text: str, holds: Mapping[str, bool], cases: str) -> Claim:
    """A claim that is reproduced only if it holds in every case. It names those where it does not."""
    failures = [name for name, held in holds.items() if not held]
    evidence = f"{len(holds) - len(failures)} of {len(holds)} {cases}"
    return Claim(text, not failures, f"{evidence}; not {listed(failures)}" if failures else evidence)
