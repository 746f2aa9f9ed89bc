"""How a text file separates its fields, going by its first lines."""

import csv
import re

from oddrow.errors import OddrowError
from oddrow.tables.limits import check_width, oversized
from oddrow.tables.read.header import LAYOUT_ROWS, usual_width
from oddrow.tables.table import HEAD_ROWS

_SEPARATORS = "\t;|,"  # of two that fit equally, the one less likely inside a cell


def bad_quotes(name: str, line: int, error: csv.Error) -> OddrowError:
    if "limit" in str(error):
        return oversized(f"{name}, line {line}: a cell")
    return OddrowError(
        f"{name}, line {line}: a quoted cell does not end where it should; write a quote inside one twice"
    )


def first_rows(lines: list[str], separator: str, spaced: bool, name: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the number of lines read by the end of each."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced)
    rows, ends, n_filled = [], [], 0
    try:
        for row in reader:
            check_width(name, len(row))
            rows.append(row)
            ends.append(reader.line_num)
            if (n_filled := n_filled + any(row)) >= LAYOUT_ROWS:
                break
    except csv.Error as error:
        raise bad_quotes(name, reader.line_num, error) from None
    return rows, ends


def is_spaced(lines: list[str], separator: str) -> bool:
    """Whether quoted cells follow a space, as in `1, "a, b"`, where Polars would not see the quotes."""
    start = "".join(lines[:HEAD_ROWS])
    return '"' in start and f'{separator} "' in re.sub(r'"[^"]*"', '"', start)


def _is_spaced_numbers(line: str, n_spaces: int) -> bool:
    return n_spaces > 0 and bool(re.fullmatch(rf"[-+0-9.eE]+(?: [-+0-9.eE]+){{{n_spaces}}}\s*", line))


def find_separator(lines: list[str], name: str) -> str:
    """The separator that gives most of the first rows the same number of fields."""
    start, fits = "".join(lines[:LAYOUT_ROWS]), {}
    for separator in (one for one in _SEPARATORS if one in start):
        if rows := [row for row in first_rows(lines, separator, True, name)[0] if row]:
            width = usual_width(rows)
            fits[separator] = sum(len(row) == width for row in rows) if width > 1 else 0
    filled = [line for line in lines[:LAYOUT_ROWS] if line.strip()]
    if filled and "," not in filled[0] and all(re.fullmatch(r"-?[0-9.]+(,[0-9]+)?\s*", line) for line in filled[1:]):
        return ";" if "," in start else ","  # one column, with decimal commas
    if not fits and len(filled) > 1 and all(_is_spaced_numbers(line, filled[0].count(" ")) for line in filled[1:]):
        return "," if all(re.fullmatch(r"-?\d{1,3}( \d{3})+(\.\d+)?\s*", line) for line in filled[1:]) else " "
    return max(fits, key=fits.__getitem__) if any(fits.values()) else ","
