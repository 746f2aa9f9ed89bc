"""Puts the sections together under a summary of their claims, and writes the page and its pictures."""

import io
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.reproduce.data import ORIGINS, Data
from benchmarks.reproduce.markdown import PICTURES, Picture, Section, table

NAME = "README.md"
_VERDICTS = {True: "yes", False: "**no**", None: "not checked"}


def write(sections: Sequence[Section], data: Data, folder: Path) -> Path:
    """Everything is rendered before anything is written, so a failure leaves the old page whole."""
    blocks: list[str | Picture] = [
        "# Published results, reproduced",
        """oddrow's figures beside published ones. This command regenerates the page, its verdicts and its pictures, so
        edit `benchmarks/reproduce/` rather than the page. [Data](#data) says what the folder must hold.""",
        "```\npython -m benchmarks.reproduce --data FOLDER\n```",
        data.subset_note(),
        "Seeds count up from 0. Models are fitted without the labels, and score the rows that they were fitted on.",
        _summary(sections),
    ]
    for section in sections:
        blocks += [f"## {section.title}", *section.blocks]
    blocks += ["## Data", "None of the data is in the repository. The labels are their publishers'.", ORIGINS]
    files = {f"{PICTURES}/{block.name}.png": _png(block.figure) for block in blocks if isinstance(block, Picture)}
    files[NAME] = ("\n\n".join(map(_markdown, blocks)) + "\n").encode()
    (folder / PICTURES).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder / NAME


def _summary(sections: Sequence[Section]) -> str:
    rows = [
        [f"[{claim.text}](#{_anchor(section.title)})", _VERDICTS[claim.holds], claim.evidence]
        for section in sections
        for claim in section.claims
    ]
    return table(["claim", "holds here", "what we found"], rows)


def _anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def _markdown(block: str | Picture) -> str:
    if isinstance(block, Picture):
        return f"![{block.description}]({PICTURES}/{block.name}.png)"
    if block.startswith(("|", "```")):
        return block
    return textwrap.fill(" ".join(block.split()), 120, break_long_words=False, break_on_hyphens=False)


def _png(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=90, facecolor="white", pil_kwargs={"optimize": True})
    return image.getvalue()
