"""Finds the values of text cells inside a graph, where cells match as ``category_key`` has them match.

A cell that is spelled as in training takes one look-up. Any other is folded first. ONNX can lower ASCII letters, and
can split and join strings, so the rest of folding is a list of replacements that are made until none applies. Unicode
has thousands that could apply. The graph holds the likely ones, and refuses to guess where only another could make a
cell one that the model knows.
"""

import functools
import math
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oddrow.columns.column import UNSEEN
from oddrow.export.onnx_graph import ML, End, Graph, literal
from oddrow.tables.cells.words import category_key
from oddrow.text.folding import fold

UNDECIDED = math.inf
_START, _END = "\x02", "\x03"  # around a cell, so that a replacement can be tied to either end
_NUMBER = rf"{_START}-?[0-9]+(?:[.,]0{{1,2}}|\.[0-9]?[1-9]0?)?{_END}"
_LONGEST_NUMBER = 39
_LAST_FOLDED = 0x30000  # later characters have no other form


class Replacement(NamedTuple):
    old: str
    new: str
    only_if: str = ""  # a pattern for the whole cell


_SPACES = [
    *(Replacement(" " * run, " ") for run in (8, 2)),
    Replacement(f"{_START} ", _START),
    Replacement(f" {_END}", _END),
]
_ZEROS = [
    *(Replacement(f"{_START}{sign}0", _START + sign, f"{_START}{sign}0[0-9].*") for sign in ("", "-")),
    *(Replacement(zeros + _END, _END) for zeros in (".0", ".00", ",0", ",00")),
    Replacement(f"0{_END}", _END, rf".*\.[0-9]?[1-9]0{_END}"),
]


def text_values(graph: Graph, columns: Sequence[tuple[str, Mapping[str, float]]]) -> str:
    """A matrix with a column for each input, given with the value of each spelling. Other cells are ``UNSEEN``."""
    tags = [f"{_END}{place}" for place in range(len(columns))]  # with these, one look-up serves every column
    values = [value for _, spellings in columns for value in spellings.values()]
    spelled = [(spelling, tag) for (_, spellings), tag in zip(columns, tags, strict=True) for spelling in spellings]
    keys = [category_key(spelling) for spelling, _ in spelled]
    exact = {spelling + tag: entry for entry, (spelling, tag) in enumerate(spelled)}
    folded = {
        f"{_START}{key}{_END}{tag}": entry for entry, (key, (_, tag)) in enumerate(zip(keys, spelled, strict=True))
    }
    replacements, doubtful = _characters(set("".join(keys)), set("".join(spelling for spelling, _ in spelled)))
    unseen, undecided = len(values), len(values) + 1

    def look_up(own: Graph, text: str, entries: Mapping[str, int]) -> str:
        table: dict[str, Any] = {"keys_strings": list(entries), "values_int64s": list(entries.values())}
        return own.add("LabelEncoder", text, domain=ML, default_int64=unseen, **table)

    def look_up_folded(own: Graph, places: str) -> str:
        text = _folded(own, own.add("Gather", own.add("Reshape", cells, [-1]), places), replacements)
        own_tags = own.add("Gather", tags, own.add("Mod", places, len(tags)))
        found = look_up(own, own.add("StringConcat", text, own_tags), folded)
        is_open = own.add("And", own.add("Equal", found, unseen), own.matches(text, f".+[{literal(doubtful)}].+"))
        return own.add("Where", is_open, undecided, found)

    cells = graph.stack([name for name, _ in columns])
    found = graph.add("Reshape", look_up(graph, graph.add("StringConcat", cells, tags), exact), [-1])
    found = graph.changed_where(graph.add("Equal", found, unseen), End(found, np.int64), look_up_folded)
    return graph.add("Reshape", graph.add("Gather", [*values, UNSEEN, UNDECIDED], found), [-1, len(tags)])


def _folded(graph: Graph, cells: str, characters: Sequence[Replacement]) -> str:
    """Each cell's ``category_key``, between ``_START`` and ``_END``."""
    text = graph.add("StringConcat", graph.add("StringConcat", [_START], cells), [_END])
    text = graph.add("StringNormalizer", text, case_change_action="LOWER", locale="C")
    text = _replaced_throughout(graph, _replaced_throughout(graph, text, characters), _SPACES)
    text = _replaced(graph, text, Replacement(f".{_END}", _END, rf"{_START}.+\.{_END}"))
    is_number = graph.add("And", graph.matches(text, _NUMBER), graph.matches(text, f".{{1,{_LONGEST_NUMBER + 2}}}"))
    return graph.changed_where(
        is_number,
        End(text, str),
        lambda own, places: _replaced_throughout(own, own.add("Gather", text, places), _ZEROS),
    )


def _replaced(graph: Graph, text: str, replacement: Replacement) -> str:
    """The first occurrence in each string."""
    results = [graph.name(), graph.name()]
    pieces, counts = graph.add_many("StringSplit", [text], results, delimiter=replacement.old, maxsplit=1)
    before, after = (graph.add("Gather", pieces, side, axis=1) for side in (0, -1))
    joined = graph.add("StringConcat", graph.add("StringConcat", before, [replacement.new]), after)
    applies = graph.matches(text, replacement.only_if) if replacement.only_if else graph.add("Greater", counts, 1)
    return graph.add("Where", applies, joined, text)


def _replaced_throughout(graph: Graph, text: str, replacements: Sequence[Replacement]) -> str:
    anywhere = "|".join(literal(one.old) for one in replacements if not one.only_if)
    applies = "|".join([f".*(?:{anywhere}).*", *(one.only_if for one in replacements if one.only_if)])

    def repeat(own: Graph, places: str) -> str:
        body, step, going, state = own.inner(), own.name(), own.name(), own.name()
        after = functools.reduce(functools.partial(_replaced, body), replacements, state)
        goes_on = body.add("Greater", body.add("Size", body.add("NonZero", body.matches(after, applies))), 0)
        inputs = [End(step, np.int64, ()), End(going, bool, ()), End(state, str)]
        proto = body.proto(inputs, [End(goes_on, bool, ()), End(after, str)])
        return own.add("Loop", "", True, own.add("Gather", text, places), body=proto)

    return graph.changed_where(graph.matches(text, applies), End(text, str), repeat)


def _characters(in_keys: set[str], in_cells: set[str]) -> tuple[list[Replacement], str]:
    """The replacements that could turn a cell into a known one, and the characters that could but get none."""
    parts = {letter: unicodedata.normalize("NFD", letter) for letter in sorted(in_keys)}
    useful = set(" .,0").union(*parts.values())
    replacements, doubtful = [], {_START, _END}.union(*(own[1:] for own in parts.values()))
    for old, new in _other_forms().items():
        if useful.issuperset(unicodedata.normalize("NFD", new)):
            if old in in_cells or old.isspace() or unicodedata.is_normalized("NFKC", old):
                replacements.append(Replacement(old, new))
            else:  # such as a wide letter, a ligature or a superscript
                doubtful.add(old)
    accented = [Replacement(own, letter) for letter, own in parts.items() if unicodedata.combining(own[-1]) and own[1:]]
    return replacements + sorted(accented, key=lambda one: -len(one.old)), "".join(sorted(doubtful))


@functools.cache
def _other_forms() -> dict[str, str]:
    """What each character folds to, where that is neither itself nor an ASCII letter's lower case."""
    characters = (one for one in map(chr, range(_LAST_FOLDED)) if unicodedata.category(one) not in ("Cn", "Co", "Cs"))
    pairs = ((old, fold(f"0{old}0")[1:-1]) for old in characters if not "A" <= old <= "Z")
    return {old: new for old, new in pairs if new != old}
