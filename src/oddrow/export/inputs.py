"""A detector's named inputs: which there are, and their arrays for a table."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from oddrow.columns.column import Column
from oddrow.columns.identity import cell_keys
from oddrow.detector.fitted import FittedDetector
from oddrow.errors import OddrowError
from oddrow.export.onnx_graph import OUTPUT
from oddrow.tables.cells.zones import offsets
from oddrow.tables.table import Table
from oddrow.text.escaping import quoted

_TIMES = {"time": "seconds since midnight", "date": "seconds from 1970-01-01 to the day's start"}
_EXACT_FLOATS = 2**53


class Input(NamedTuple):
    name: str
    type: str  # "float64" or "string"
    about: str
    place: int  # among the values; -1 where the model reads only its keys or shapes


def named_inputs(detector: FittedDetector) -> list[Input]:
    """The columns that the model uses, in the training table's order, and then those from an entity's history."""
    layout, schema = detector.layout, detector.schema
    own = {column.name: _input(column, place) for place, column in enumerate(schema.columns)}
    own |= {name: Input(name, "string", "a key or a code", -1) for name in layout.key_names}
    inputs = [own[name] for name, _, _ in schema.summary() if name in own]
    history = enumerate(layout.history.plan.names if layout.history else (), len(schema.columns))
    inputs += [Input(name, "float64", "from earlier rows", place) for place, name in history]
    for name, count in Counter(["", OUTPUT, *(one.name for one in inputs)]).items():
        if count > 1:
            raise OddrowError(f"a graph cannot have an input named {quoted(name)}; rename that column, and fit again")
    return inputs


def _input(column: Column, place: int) -> Input:
    if column.role == "category":
        about = f"the currency or unit of {column.source}" if column.source else "a category"
        return Input(column.name, "string", about, place)
    if column.offset:  # a float64 would round the number itself
        return Input(f"{column.name} minus {column.offset}", "float64", "a whole number", place)
    if column.role == "time":
        since = "UTC" if column.zone else "on the column's own clock"
        about = _TIMES.get(column.clock, "") if not column.zone else ""
        return Input(column.name, "float64", about or f"seconds since 1970-01-01 00:00 {since}", place)
    about = "1 or 0" if column.role == "boolean" else "a share, 0.05 for 5%" if column.percent else "a number"
    return Input(column.name, "float64", about, place)


def input_arrays(detector: FittedDetector, table: Table, earlier: Table | None) -> dict[str, np.ndarray]:
    values, columns, arrays = detector.layout.values(table, earlier), detector.schema.columns, {}
    for name, kind, _, place in named_inputs(detector):
        column = columns[place] if 0 <= place < len(columns) else None
        if kind == "float64":
            cells = np.ascontiguousarray(values[:, place])
            arrays[name] = _in_utc(cells, column.zone) if column and column.zone else cells
        elif table.origin.match(column.input if column else name) is None:  # only its shape would be checked
            arrays[name] = np.full(table.n_rows, "", object)
        else:
            text = words_of(column, table) if column else cells_as_text(table, name, merged=True)
            arrays[name] = text.fill_null("").to_numpy()
    return arrays


def words_of(column: Column, table: Table) -> pl.Series:
    """What each row says for a category."""
    cells = cells_as_text(table, column.input, column.merged)
    if not column.source:
        return cells
    distinct = cells.drop_nulls().unique()
    return cells.replace_strict(distinct, list(map(column.word_in, distinct)), default=None, return_dtype=pl.String)


def cells_as_text(table: Table, name: str, merged: bool) -> pl.Series:
    """Text that has the same key as each cell, whatever the column's type."""
    cells = table.column(own := table.find(name), merged)
    if cells.dtype.is_float() and (cells.abs() > _EXACT_FLOATS).any():
        cells = table.cells()[own]  # parsed as floats, long numbers have lost digits
    return cells if cells.dtype == pl.String else cell_keys(cells)


def _in_utc(clock: np.ndarray, zone: str) -> np.ndarray:
    """A moment at which the zone's clocks show each time."""
    finite = np.where(np.isfinite(clock), clock, 0)
    return clock - offsets(finite - offsets(finite, zone), zone)
