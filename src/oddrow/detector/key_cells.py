"""The cells behind a model's hashed keys, which a detector holds on to so that it can be exported without its table."""

from typing import Any, NamedTuple

import polars as pl

from oddrow.columns.layout import Layout
from oddrow.tables.table import Table


class KeyCells(NamedTuple):
    frames: tuple[pl.DataFrame, ...] = ()

    def with_those_of(self, table: object, layout: Layout) -> "KeyCells":
        """No cell is copied. A file that was never loaded adds nothing, since it can be read again."""
        if not isinstance(table, Table):
            return self
        names = {table.origin.match(key.name) for key in layout.keys if key.is_needed}
        cells = [table.column(name, merged=True) for name in sorted(filter(None, names))]
        return KeyCells((*self.frames, pl.DataFrame(cells))) if cells else self

    def __reduce__(self) -> Any:
        """A pickle, like a model file, holds none of them."""
        return KeyCells, ()
