"""Describes a row by its content, and finds it again in a file that was sorted, extended or saved another way.

A description gives each column a hash of its text and, for a number or a time, a hash of its value. Values are compared
where both files have them, so 1,200.50 is 1200.5. Columns that only one file has are passed over. A row counter, which
sorting may renumber, only chooses among rows that agree in all else.
"""

import functools
import json
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from oddrow.columns.identity import cell_hash, cell_hashes
from oddrow.detector.result import Scan
from oddrow.tables.cells.words import name_key

_TEXT, _VALUE = 0, 1
_ODD = np.uint64(0x9E3779B97F4A7C15)
_DROPPED_BITS = 12  # of a float's 52, since a spreadsheet keeps only 15 digits
_SAMPLE_ROWS = 500
_FEW_ROWS = 200  # are hashed sooner one by one than Polars can plan a query
_Part = tuple[str, int]  # a column's key, and which of its hashes


class RowContent:
    def __init__(self, scan: Scan) -> None:
        table, schema = scan.table, scan.detector.schema
        self._table, self._values, self._columns = table, scan.values, schema.columns
        self._names = {name_key(own): own for own in table.columns if not table.frame.schema[own].is_nested()}
        self._places = {
            key: place
            for place, column in enumerate(schema.columns)
            if column.role in ("number", "time") and schema.inputs.count(column.input) == 1
            if not (column.offset or column.merged) and (key := name_key(column.name)) in self._names
        }
        self._counters = sorted(name_key(one.name) for one in schema.unused if one.why == "a row counter")
        self._whole: dict[_Part, np.ndarray] = {}

    def describe(self, rows: Sequence[int]) -> list[str]:
        places, columns = np.asarray(rows, np.int64), {}
        for key in self._names:
            parts = (_TEXT, _VALUE) if key in self._places else (_TEXT,)
            columns[key] = list(zip(*(self._hashes((key, part), places).tolist() for part in parts), strict=True))
        described = ({key: cells[place] for key, cells in columns.items()} for place in range(len(rows)))
        return [json.dumps({"cells": cells, "counters": self._counters}, separators=(",", ":")) for cells in described]

    def locate(self, descriptions: Sequence[str]) -> list[list[int]]:
        """For each description, the rows that it fits."""
        parsed, found = list(map(json.loads, descriptions)), [list[int]() for _ in descriptions]
        by_shape = defaultdict(list)
        for place, one in enumerate(parsed):
            by_shape[tuple((key, len(cell)) for key, cell in one["cells"].items()), tuple(one["counters"])].append(
                place
            )
        for (shape, counters), places in by_shape.items():
            parts = [(key, int(size > 1 and key in self._places)) for key, size in shape if key in self._names]
            if 2 * len(parts) > len(shape):  # or else it is a row of another table
                cells = [parsed[place]["cells"] for place in places]
                for place, rows in zip(places, self._matches(cells, parts, {*counters, *self._counters}), strict=True):
                    found[place] = rows
        return found

    def _matches(self, cells: list[dict[str, list[int]]], parts: list[_Part], counters: set[str]) -> list[list[int]]:
        """Each column rules out most of the rows that are left, so only the first is read in full."""
        wanted, rows, running = np.zeros(len(cells), np.uint64), None, np.zeros(1, np.uint64)
        content = [part for part in parts if part[0] not in counters] or parts
        for key, kind in sorted(content, key=lambda part: (-self._variety[part[0]], -part[1])):
            wanted = wanted * _ODD + np.array([one[key][kind] for one in cells], np.uint64)
            running = running * _ODD + self._hashes((key, kind), rows)
            kept = _places_among(running, wanted)
            rows, running = kept if rows is None else rows[kept], running[kept]
        assert rows is not None
        numbered = [part for part in parts if part not in content]
        numbers = [self._hashes(part, rows).tolist() for part in numbered]
        alike, exact = defaultdict(list), defaultdict(list)
        for row, code, *own in zip(rows.tolist(), running.tolist(), *numbers, strict=True):
            alike[code].append(row)
            exact[code, *own].append(row)
        return [
            exact[code, *(one[key][kind] for key, kind in numbered)] or alike[code]
            for one, code in zip(cells, wanted.tolist(), strict=True)
        ]

    @functools.cached_property
    def _variety(self) -> dict[str, int]:
        """How many values each column has in a sample. Numbers come first, since text is slow to hash."""
        sample = self._table.frame.gather_every(1 + self._table.n_rows // _SAMPLE_ROWS)
        counts = {key: sample[own].n_unique() for key, own in self._names.items()}
        return {
            key: count * (_SAMPLE_ROWS if key in self._places and count > 2 else 1) for key, count in counts.items()
        }

    def _hashes(self, part: _Part, rows: np.ndarray | None) -> np.ndarray:
        """Of these rows or of all; 0 for an empty cell."""
        if rows is None:
            if part not in self._whole:
                self._whole[part] = self._hashes(part, np.arange(self._table.n_rows))
            return self._whole[part]
        key, kind = part
        if kind == _VALUE:
            values = self._values[rows, self._places[key]].astype(np.float64) + 0.0
            rounded = (values.view(np.uint64) + np.uint64(1 << _DROPPED_BITS - 1)) >> np.uint64(_DROPPED_BITS)
            return np.where(np.isnan(values), np.uint64(0), rounded * _ODD >> np.uint64(12))
        cells = self._table.frame[self._names[key]]
        if len(rows) <= _FEW_ROWS:
            hashes = np.array([cell_hash(cells[row], key) for row in rows.tolist()])
        else:
            hashes = cell_hashes(cells[rows], key)
        return np.nan_to_num(hashes).astype(np.uint64)


def _places_among(hashes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    if len(wanted) == 1:
        return np.flatnonzero(hashes == wanted[0])
    return pl.Series(hashes).is_in(pl.Series(wanted).implode()).arg_true().to_numpy()
