"""How a text file separates its fields, going by its first lines."""

import csv
import itertools
import re
from collections import Counter

import polars as pl

from oddrow.tables.read.grid.header import LAYOUT_ROWS
from oddrow.tables.read.grid.kinds import JUDGED_COLUMNS, is_value, kinds_of

_SEPARATORS = "\t;|,"  # of two that fit equally, the one less likely inside a cell
_ONE_FIGURE = r"-?(?:[0-9.]+(?:,[0-9]+)?|[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?)"


def is_spaced(lines: list[str], separator: str) -> bool:
    """Whether quoted cells follow a space, as in `1, "a, b"`, where Polars would not see the quotes."""
    start = "".join(lines[:LAYOUT_ROWS])
    return '"' in start and f'{separator} "' in re.sub(r'"[^"]*"', '"', start)


def find_separator(lines: list[str]) -> str:
    filled = list(itertools.islice(filter(str.strip, lines), LAYOUT_ROWS))
    start, below = "".join(filled), [line.strip() for line in filled[1:]]
    present = [separator for separator in _SEPARATORS if separator in start]
    if present == [","] and "," not in filled[0] and all(re.fullmatch(_ONE_FIGURE, line) for line in below):
        return ";"  # one column, with commas in its figures
    if not present and below and not all(re.fullmatch(r"-?\d{1,3}( \d{3})*(\.\d+)?", line) for line in below):
        numbers = rf"[-+0-9.eE]+(?: [-+0-9.eE]+){{{filled[0].strip().count(' ')}}}"
        return " " if " " in filled[0] and all(re.fullmatch(numbers, line) for line in below) else ","
    return max(present, key=lambda one: _fit(filled, one)) if len(present) > 1 else [*present, ","][0]


def _fit(lines: list[str], separator: str) -> float:
    """How many lines a separator divides, and divides alike; up to three times that if it yields figures and dates."""
    try:
        rows = [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if len(row) > 1]
    except csv.Error:
        return 0
    if not rows:
        return 0
    cells = pl.Series([cell for row in rows for cell in row[:JUDGED_COLUMNS]])
    # The only comma that a figure holds has a digit on either side.
    is_whole = ~cells.str.strip_chars().str.contains(r"[;|\t]|[^0-9],|,[^0-9 ]|^,")
    sizes = cells.str.len_chars().to_numpy()
    in_values = sizes[is_value(kinds_of(cells.to_frame())[:, 0]) & is_whole.to_numpy()].sum() / max(1, sizes.sum())
    return (len(rows) + max(Counter(map(len, rows)).values())) * (1 + 2 * in_values)
