"""A cell's shape inside a graph. ONNX cannot hash, so each mask that the model knows becomes a pattern."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from oddrow.columns.keys import KeyColumn
from oddrow.columns.masks import CONTENTS, LENGTH, OUTLINE, Detail, mask_and_shape
from oddrow.export.onnx_graph import Graph, literal
from oddrow.tables.cells.words import BLANKS

_OTHER = -1.0  # below every hash
_TRIMMED, _NOTHING = r"[\x00-\x20]*", r"[^\x00-\x{10ffff}]"
# What a mark stands for, by the number of bytes that the character takes.
_LETTERS = {2: r"\x80-\x9f\xa1-\x{7ff}", 3: r"\x{800}-\x{fffc}\x{fffe}\x{ffff}", 4: r"\x{10000}-\x{10ffff}"}
_MARKS = {"A": _LETTERS, "9": {1: "0-9"}, " ": {1: r"\x00-\x20", 2: r"\xa0"}, "?": {1: "?", 3: r"\x{fffd}"}}
_CONTENTS = {"a": "A-Za-z" + "".join(_LETTERS.values()), "1": "0-9", "@": "@", "\ufffd": r"\x{fffd}"}  # by an example
_BLANK = rf"(?i)[\s\pZ]*(?:(?:{'|'.join(literal(word) for word in sorted(BLANKS) if word)})\.?)?[\s\pZ]*"


class Outline(NamedTuple):
    """All that goes into a shape."""

    mask: str
    letters: str = ""  # those among the first bytes that count, in lower case

    @classmethod
    def of(cls, cell: str, detail: Detail) -> Self:
        start = cell.encode().lstrip(bytes(range(0x21)))[: detail.n_kept]
        return cls(mask_and_shape(cell, detail)[0], re.sub(b"[^a-z]", b"", start.lower()).decode())


def shape_values(graph: Graph, cells: str, key: KeyColumn, outlines: Mapping[float, Outline]) -> str:
    """``key.value`` of each cell, for the shapes in ``outlines``; the model cannot tell the others apart."""
    was_float = graph.matches(cells, rf".*[^\x00-\x20].*\.0{_TRIMMED}")  # its mask leaves that ending out
    is_plain = graph.add("Not", was_float)

    def fits(pattern: str) -> str:
        plain, ended = (graph.matches(cells, f"{_TRIMMED}(?:{pattern}){end}{_TRIMMED}") for end in ("", r"\.0"))
        return graph.add("Or", graph.add("And", was_float, ended), graph.add("And", is_plain, plain))

    def has(outline: Outline) -> str:
        found = fits(_pattern(outline, key.detail))
        if outline.mask.startswith(" "):  # only a hard space survives trimming
            found = graph.add("And", found, graph.matches(cells, rf"{_TRIMMED}\xa0.*"))
        if outline.mask.endswith(" "):
            found = graph.add("And", found, graph.add("Or", was_float, graph.matches(cells, rf".*\xa0{_TRIMMED}")))
        return found

    if key.level == CONTENTS:
        bits = graph.cast(graph.stack([fits(f".*[{own}].*") for own in _CONTENTS.values()]), np.int64)
        places = graph.add("ReduceSum", graph.add("Mul", bits, 2 ** np.arange(len(_CONTENTS))), [1], keepdims=0)
        examples = ("".join(one for bit, one in enumerate(_CONTENTS) if own >> bit & 1) for own in range(16))
        shapes = graph.add("Gather", [mask_and_shape(f"-{one}", key.detail)[1] for one in examples], places)
    else:
        shapes = graph.add("Expand", _OTHER, graph.add("Shape", cells))
        for shape, outline in outlines.items():
            shapes = graph.add("Where", has(outline), shape, shapes)
        if key.padded_to and key.level != OUTLINE:
            is_short = fits("[0-9]" + "[0-9]?" * (key.padded_to - 1))
            shapes = graph.add("Where", is_short, mask_and_shape("0", key.detail)[1], shapes)
    is_known = graph.any_in_row(graph.add("Equal", graph.add("Unsqueeze", shapes, [1]), [math.nan, *key.known_masks]))
    is_empty = graph.add("And", graph.matches(cells, _BLANK), graph.add("Not", is_known))
    return graph.add("Where", graph.add("Or", is_empty, graph.matches(cells, _TRIMMED)), math.nan, shapes)


def _pattern(outline: Outline, detail: Detail, done: int = 0, n_bytes: int = 0) -> str:
    """For the rest of such a cell, once ``n_bytes`` of it have given ``done`` marks. The letters are those to come."""

    def repeats(mark: str) -> bool:
        return mark == " " or detail.level == OUTLINE

    def characters(mark: str) -> dict[int, str]:
        return (
            {1: "0-9", **_LETTERS} if mark == "A" and detail.level == LENGTH else _MARKS.get(mark, {1: literal(mark)})
        )

    mask, letters = outline
    running = [mask[done - 1]] if done and repeats(mask[done - 1]) else []
    if n_bytes >= detail.n_kept:
        marks = [(mark, "*") for mark in running] + [(mark, "+" * repeats(mark)) for mark in mask[done:]]
        rest = (f"[{'A-Za-z' * (mark == 'A')}{''.join(characters(mark).values())}]{times}" for mark, times in marks)
        return "".join(rest)
    ways = [""] * (done == len(mask) and not letters)
    for mark, then in [(mark, done) for mark in running] + [(mark, done + 1) for mark in mask[done : done + 1]]:
        if mark == "A" and letters:
            after = _pattern(Outline(mask, letters[1:]), detail, then, n_bytes + 1)
            ways.append(f"[{letters[0]}{letters[0].upper()}]{after}")
        for size, own in characters(mark).items():
            if not letters or n_bytes + size + len(letters) <= detail.n_kept:
                ways.append(f"[{own}]{_pattern(outline, detail, then, n_bytes + size)}")
    return f"(?:{'|'.join(ways or [_NOTHING])})"
