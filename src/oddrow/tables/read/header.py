"""Finds the header of a sheet or a text file, below any title and above any row of units."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from oddrow.errors import OddrowError
from oddrow.tables.cells.words import NO_VALUE, fold, looks_like_value
from oddrow.text.escaping import quoted
from oddrow.text.plurals import counted

LAYOUT_ROWS = 100
_UNIT = re.compile(r"[(\[].*[)\]]|[-=:]*")
_NOT_PLAIN = re.compile(r"[a-df-z]{2}|[a-z] [0-9]|[0-9][-/:][0-9]", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """Places count the rows given to ``find_layout``."""

    headers: list[str]
    first_data_row: int
    notes: list[str]


def find_layout(rows: list[list[str]], name: str) -> Layout:
    """Find the header among the first rows."""
    filled = {place: count for place, row in enumerate(rows) if (count := len(list(filter(None, map(str.strip, row)))))}
    if not filled:
        raise OddrowError(f"{name} is empty; export it again with its header and rows")
    width = usual_width([rows[place] for place in filled])
    data_start, numeric = _data_start(rows, list(filled), width)
    above = [place for place in filled if place < data_start]
    usual_fill = np.median([count for place, count in filled.items() if place >= data_start] or [max(filled.values())])
    wide = [place for place in above if filled[place] > usual_fill / 2 or filled[place] >= width - 1 > 1]
    wide = wide or [place for place in above if len(rows[place]) == width and not rows[place][0].strip()]
    if not wide and above and len(rows[above[-1]]) == width:
        wide = above[-1:]
    if not wide:
        start = data_start if data_start < len(rows) else min(filled)
        notes = [*_skipped(rows, [place for place in above if place < start]), "no header; columns are numbered"]
        return Layout([f"column_{place + 1}" for place in range(width)], start, notes)

    header = _best_header(rows, wide, numeric) if numeric else wide[0]
    headers, first = list(rows[header]), header + 1
    while len(headers) > width and not headers[-1].strip():
        headers.pop()
    if len(headers) < width and not any("".join(rows[place][len(headers) :]).strip() for place in filled):
        headers += [""] * (width - len(headers))
    notes = _skipped(rows, [place for place in above if place < header])
    if first in above and _is_units(rows[first], numeric):
        notes.append(f"left out the row of units below the header ({quoted(' '.join(filter(None, rows[first])))})")
        first += 1
    return Layout(headers, first, notes)


def usual_width(rows: list[list[str]]) -> int:
    """The commonest number of fields. Lines of one field, which titles are, count only if there is little else."""
    widths = Counter(map(len, rows))
    if len(widths) > 1 and widths[1] <= min(10, 3 * (len(rows) - widths[1])) and len(rows[-1]) + len(rows[-2]) > 2:
        del widths[1]
    return widths.most_common(1)[0][0]


def _data_start(rows: list[list[str]], filled: list[int], width: int) -> tuple[int, list[int]]:
    """The first row that has values where the later rows have them, and those columns. Past the end if none do."""
    later = [rows[place] for place in filled[len(filled) // 2 :][:12] if len(rows[place]) == width]
    numeric = [column for column in range(min(width, 200)) if _balance([row[column] for row in later]) > 0]
    plain = {column for column in numeric if not any(_is_name(row[column]) for row in later)}

    def is_data(row: list[str]) -> bool:
        # "Sensor 1" or "Jan 2024" above plain numbers is a name.
        cells = [row[column] for column in numeric if column < len(row) and column not in plain]
        cells += ["name" if _is_name(row[column]) else row[column] for column in plain if column < len(row)]
        return len(row) > width / 2 and _balance(cells) > 0 and not row[0].rstrip().endswith(":")

    for place in filled:
        if is_data(rows[place]):
            # "Exported, 2024-01-31" looks like a row of a narrow table, but a header of words is still to come.
            coming = [rows[other] for other in filled if place < other <= place + 6]
            is_detail = place == filled[0] or len(rows[place]) < width or not _has_header(rows[:place], width)
            if is_detail and any(_is_words(row, width) for row in coming[:-1]):
                continue
            return place + (_counts_up(rows[place], later) and not _has_header(rows[:place], width)), numeric
    return len(rows), []


def _balance(cells: list[str]) -> int:
    """How many more of the cells are numbers or times than words."""
    return sum(1 if looks_like_value(cell) else -1 for cell in cells if fold(cell) not in NO_VALUE)


def _is_name(cell: str) -> bool:
    return bool(_NOT_PLAIN.search(cell)) and fold(cell).lstrip("+-") not in (*NO_VALUE, "inf", "infinity")


def _is_words(row: list[str], width: int) -> bool:
    return len(row) == width and all(fold(cell) not in NO_VALUE and not looks_like_value(cell) for cell in row)


def _has_header(rows: list[list[str]], width: int) -> bool:
    return any(sum(1 for cell in row if cell.strip()) > width / 2 and not row[0].endswith(":") for row in rows[-2:])


def _counts_up(row: list[str], later: list[list[str]]) -> bool:
    """Whether a row's numbers are names: pandas' 0, 1, 2, a run of years, or a long even series such as wavelengths."""
    cells = [cell.strip() for cell in row if looks_like_value(cell)]
    if not cells or not all(cell.isdecimal() for cell in cells):
        return False
    numbers = list(map(int, cells))
    steps = {after - before for before, after in itertools.pairwise(numbers)}
    unlike_data = len(cells) > 2 or not all(cell.strip().isdecimal() for other in later for cell in other)
    if numbers[0] == 0 and len(cells) >= len(row) - 1 and steps <= {1}:
        return unlike_data
    return (steps == {1} and 1900 < numbers[0] < 2100) or (len(cells) >= 8 and len(steps) == 1 and steps != {0})


def _best_header(rows: list[list[str]], candidates: list[int], numeric: list[int]) -> int:
    """The row with the most different names. Of equals it is the lowest, unless that is units or already data."""
    names = {place: len({cell.strip() for cell in rows[place]} - {""}) for place in candidates}
    most = max(names.values())
    best = [place for place in candidates if names[place] == most]
    best = [place for place in best if not re.search(r"^#|:\s*$", rows[place][0])] or best
    while len(best) > 1 and best[-2] == best[-1] - 1:
        row, below = rows[best[-1]], rows[best[-1] + 1 :]
        recurs = any(cell and cell in other for other in below for cell in row[:20])
        if not (recurs or _is_units(row, numeric)):
            break
        best.pop()
    return best[-1]


def _is_units(row: list[str], numeric: list[int]) -> bool:
    """Whether a row holds only units, or the dashes that database tools rule below the header."""
    cells = list(map(fold, row))
    units = [cell for column, cell in enumerate(cells) if column in numeric]
    others = [cell for column, cell in enumerate(cells) if column not in numeric]
    if set("".join(cells)) <= set("-=:"):
        return True
    is_short = all(
        _UNIT.fullmatch(cell) or (len(cell) < 6 + 6 * bool(others) and cell not in NO_VALUE) for cell in units
    )
    return any(units) and is_short and not any(map(looks_like_value, units)) and all(map(_UNIT.fullmatch, others))


def _skipped(rows: list[list[str]], places: list[int]) -> list[str]:
    if not places:
        return []
    first = quoted(" ".join(cell for cell in rows[places[0]] if cell.strip()))
    return [f"left out {counted(len(places), 'line')} above the table, starting with {first}"]
