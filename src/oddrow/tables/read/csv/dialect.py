"""How a text file separates and quotes its fields, going by its first lines."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.read.grid.header import LAYOUT_ROWS
from oddrow.tables.read.grid.looks import JUDGED_COLUMNS, is_value, kinds_of
from oddrow.tables.sizes import MAX_CELL_BYTES, check_width, oversized

_SEPARATORS = "\t;|,"  # of two that fit equally, the one less likely inside a cell
_ONE_FIGURE = r"-?(?:[0-9.]+(?:,[0-9]+)?|[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?)"


class Dialect(NamedTuple):
    separator: str
    is_declared: bool  # by a first line such as sep=; which is Excel's way
    is_spaced: bool  # whether quoted cells follow a space, as in 1, "a, b"
    is_loose: bool  # that, or lines that end in a bare carriage return: Polars would silently misread either


def find_dialect(lines: list[str], n_above: int, separator: str | None) -> Dialect:
    declared = re.fullmatch(r'"?sep=(.)"?\s*?', "".join(lines[:1]))
    separator = separator or (declared[1] if declared else _find_separator(lines[n_above:]))
    start = "".join(lines := lines[: n_above + LAYOUT_ROWS])
    is_spaced = '"' in start and f'{separator} "' in re.sub(r'"[^"]*"', '"', start)
    return Dialect(separator, bool(declared), is_spaced, is_spaced or any(line.endswith("\r") for line in lines))


def read_rows(lines: list[str], dialect: Dialect, name: str, first_line: int) -> Iterator[tuple[list[str], int]]:
    """Each row, and the number of lines read by its end."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
    # The empty line makes a quote that the last line leaves open show as a cell of several lines.
    reader = csv.reader([*lines, "\n"], delimiter=dialect.separator, skipinitialspace=dialect.is_spaced)
    start = 0
    try:
        for row in reader:
            if start == len(lines):
                return
            if reader.line_num > start + 1:  # a loose quote must not swallow the rows below it
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            yield row, (start := reader.line_num)
    except csv.Error as error:
        where = f"{name}, line {first_line + start}"
        if "limit" in str(error):
            raise oversized(f"{where}: a cell") from None
        raise OddrowError(f"{where}: a quoted cell does not end where it should; double a quote inside one") from None


def first_rows(lines: list[str], n_above: int, dialect: Dialect, name: str) -> tuple[list[list[str]], list[int]]:
    """Enough rows to find the header by, and the number of lines before each and after the last."""
    # Above a header that the user names, a line is a row whatever its quotes.
    rows = [list[str]()] * dialect.is_declared + [[line] for line in lines[dialect.is_declared : n_above]]
    top, ends, n_filled = len(rows), list(range(len(rows) + 1)), itertools.count(1)
    for row, end in read_rows(lines[top:], dialect, name, top + 1):
        check_width(name, len(row))
        rows.append(row)
        ends.append(top + end)
        if any(row) and next(n_filled) >= LAYOUT_ROWS:
            break
    return rows, ends


def _find_separator(lines: list[str]) -> str:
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
