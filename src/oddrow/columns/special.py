"""The columns that options name: the label and the entity."""

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.cells.words import BLANKS, NO_VALUE, TRUTH, category_key
from oddrow.tables.table import Table
from oddrow.text.escaping import quoted

_TRUTH = TRUTH | {"1": 1.0, "0": 0.0}


def labels(table: Table, name: str, positive: object = None) -> np.ndarray:
    """1 for an anomaly, 0 for a normal row and -1 for an empty cell, as int8."""
    cells = table.column(table.find(name), merged=True)
    spellings = cells.drop_nulls().unique(maintain_order=True)
    keys = [category_key(cell) for cell in spellings]
    wanted = None if positive is None else category_key(positive)
    present = [key for key in dict.fromkeys(keys) if key not in (NO_VALUE if wanted is None else BLANKS)]
    listed = ", ".join(map(quoted, present[:6])) + (", ..." if len(present) > 6 else "")
    where = f"{table.name}, column {quoted(cells.name)}"
    if wanted is None:
        if not _TRUTH.keys() >= set(present):
            raise OddrowError(f"{where} holds {listed}; say which label marks an anomaly with --positive")
        meaning = {key: int(_TRUTH[key]) for key in present}
    else:
        meaning = {key: int(_TRUTH.get(key, key) == _TRUTH.get(wanted, wanted)) for key in present}
        # One label alone may be a day without fraud, and so may one batch of a file.
        if len(present) > 1 and table.is_whole and not any(meaning.values()):
            raise OddrowError(f"{where} never holds {quoted(positive)}; --positive must be one of {listed}")
    values = [meaning.get(key, -1) for key in keys]
    return cells.replace_strict(spellings, values, default=-1, return_dtype=pl.Int8).to_numpy()


def entity_keys(table: Table, name: str) -> pl.Series:
    """Each row's entity as text that agrees between files and formats; null where the cell is empty."""
    cells = table.column(own := table.find(name), merged=True)
    if cells.dtype.is_float() and (cells.abs() > 2**53).any():
        cells = table.cells()[own]  # parsed as floats, long numbers have lost digits
    spellings = cells.drop_nulls().unique()
    keys = [None if (key := category_key(cell)) in BLANKS else key for cell in spellings]
    return cells.replace_strict(spellings, pl.Series(keys, dtype=pl.String), default=None, return_dtype=pl.String)
