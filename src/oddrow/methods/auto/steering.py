"""How much the user wants each column to count, and on which side."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np

from oddrow.columns.layout import Layout
from oddrow.errors import OddrowError
from oddrow.tables.cells.words import name_key
from oddrow.text.escaping import quoted

_HEAVIEST = 1000  # by then the other columns only break ties, and more would overflow a float32 for a wild cell

Names = str | int | Iterable[str | int] | None


class Steering(NamedTuple):
    """One entry for each column of the values. A derived column is steered as its source is."""

    weights: np.ndarray
    sides: np.ndarray  # 1 where only high values are odd, -1 where only low ones are, and 0 for both

    @classmethod
    def neutral(cls, n_columns: int) -> Self:
        return cls(np.ones(n_columns), np.zeros(n_columns, np.int8))


def read_steering(layout: Layout, weight: Mapping[str, float] | None, only_high: Names, only_low: Names) -> Steering:
    columns = layout.schema.columns
    weights, sides = Steering.neutral(len(layout.input_names))
    for named, times in dict(weight or {}).items():
        if not 0 <= times <= _HEAVIEST:
            raise OddrowError(f"the weight of column {quoted(str(named))} must be from 0 to {_HEAVIEST:,}, not {times}")
        weights[_index(layout, named, "--weight")] = times
    for side, names, flag in ((1, only_high, "--only-high"), (-1, only_low, "--only-low")):
        for name in () if names is None else [names] if isinstance(names, str | int) else names:
            index = _index(layout, name, flag)
            column, role = quoted(layout.input_names[index]), columns[index].role if index < len(columns) else "key"
            if role not in ("number", "boolean"):
                raise OddrowError(f"{flag} needs a number, and column {column} is a {role}")
            if sides[index] == -side:
                raise OddrowError(f"column {column} is named by both --only-high and --only-low")
            sides[index] = side
    return Steering(weights[layout.sources], sides[layout.sources])


def _index(layout: Layout, name: str | int, flag: str) -> int:
    names = layout.input_names
    keys = [name_key(one) for one in names]
    if str(name) in names:
        return names.index(str(name))
    if name_key(str(name)) in keys:
        return keys.index(name_key(str(name)))
    raise OddrowError(f"{flag} names {quoted(str(name))}, which is not among the columns that the detector uses")
