"""The matrix that a model sees: the schema's columns, then those from each entity's earlier rows, then any keys."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from oddrow.columns.census import Census
from oddrow.columns.column import Column
from oddrow.columns.history import HistoryPlan, history_values, plan_history
from oddrow.columns.identity import entity_keys, numbered
from oddrow.columns.keys import KeyColumn, plan_keys
from oddrow.columns.schema import Schema
from oddrow.errors import OddrowError
from oddrow.runtime.arrays import joined
from oddrow.runtime.progress import listener
from oddrow.tables.cells.words import name_key
from oddrow.tables.table import ReadOptions, Table
from oddrow.text.escaping import quoted


@dataclass(frozen=True, eq=False)
class EntityHistory:
    TAG = "history/1"

    entity: str
    time: str
    plan: HistoryPlan


@dataclass(frozen=True, eq=False)
class Layout:
    TAG = "layout/1"

    schema: Schema
    history: EntityHistory | None
    keys: tuple[KeyColumn, ...] = ()

    @cached_property
    def extended(self) -> Schema:
        """The schema with one more number column for each derived one."""
        derived = [*(self.history.plan.names if self.history else ()), *(f"{k.kind} of {k.name}" for k in self.keys)]
        return replace(self.schema, columns=(*self.schema.columns, *(Column(name, "number") for name in derived)))

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        roles = (column.role for column in self.schema.columns)
        return *roles, *(self.history.plan.kinds if self.history else ()), *(key.kind for key in self.keys)

    @property
    def first_key(self) -> int:
        """The place of the first key column in the matrix."""
        return len(self.kinds) - len(self.keys)

    @cached_property
    def key_names(self) -> list[str]:
        """The table's columns that are read only for their keys or shapes."""
        return sorted({key.name for key in self.keys if key.is_needed}.difference(self.schema.names))

    @cached_property
    def input_names(self) -> list[str]:
        """All the table's columns that a score can be blamed on."""
        return [*self.schema.names, *self.key_names]

    @cached_property
    def sources(self) -> np.ndarray:
        """For each column of the matrix, which of ``input_names`` it comes from; 0 for a key that is left empty."""
        derived = self.history.plan.sources if self.history else ()
        keys = (self.input_names.index(key.name) if key.is_needed else 0 for key in self.keys)
        return np.array([*range(len(self.schema.columns)), *derived, *keys], np.int64)

    def needing(self, columns: Collection[int]) -> "Layout":
        """The same matrix, but with every key column that is not among these left empty."""
        keys = enumerate(self.keys, self.first_key)
        return replace(self, keys=tuple(key if at in columns else key.unneeded() for at, key in keys))

    def values(self, table: Table, earlier: Table | None = None) -> np.ndarray:
        """The matrix for a table. ``earlier`` holds rows that count as history but are not scored."""
        self.check_history(earlier is not None)
        values = self.schema.values(table)
        return self.with_keys(self._with_earlier(table, values, earlier) if self.history else values, table)

    def with_keys(self, values: np.ndarray, table: Table) -> np.ndarray:
        """A table's ``values``, and to their right its key columns."""
        if not self.keys:
            return values
        self._require_keys(table.name, [name for name in self.key_names if table.origin.match(name) is None])
        return joined(values, *(key.read(table, self.schema, values)[:, None] for key in self.keys))

    def _require_keys(self, what: str, absent: list[str]) -> None:
        """Without its key a row has no peers. A column that is only checked for its shape may be left out."""
        for key in self.keys:
            if key.name in absent and key.is_needed and key.kind == "key":
                raise OddrowError(f"{what} lacks a column that the model needs: {quoted(key.name)}; add or rename")

    def _with_earlier(self, table: Table, values: np.ndarray, earlier: Table | None) -> np.ndarray:
        assert self.history
        rows, keys = values, entity_keys(table, self.history.entity)
        if earlier is not None:
            old, old_keys = self.schema.values(earlier), entity_keys(earlier, self.history.entity)
            repeated = _fingerprints(old, old_keys).is_in(_fingerprints(values, keys).implode())
            if repeated.any():
                listener().note(f"{repeated.sum():,} rows of {earlier.name} are also in {table.name}, and count once.")
            rows, keys = np.vstack([old[~repeated.to_numpy()], values]), pl.concat([old_keys.filter(~repeated), keys])
        return self.with_history(rows, numbered(keys)[1])[len(rows) - len(values) :]

    def with_history(self, values: np.ndarray, entities: np.ndarray) -> np.ndarray:
        """The schema's ``values``, and to their right the columns derived from each entity's earlier rows."""
        assert self.history
        times = values[:, self.schema.index(self.history.time)]
        return joined(values, history_values(self.history.plan, values, entities, times))

    def check_history(self, given: bool) -> None:
        if given and not self.history:
            raise OddrowError("this model was fitted without an entity and a time, so it has no use for a history")

    def record(self, record: Mapping[str, Any], options: ReadOptions | None = None) -> np.ndarray:
        """The one-row matrix for a record, which has no earlier rows."""
        values = self.schema.record(record, options)
        if self.history:
            values = np.concatenate([values, self._first_row_history])
        return (np.concatenate([values, self._record_keys(record)]) if self.keys else values)[None]

    def _record_keys(self, record: Mapping[str, Any]) -> list[float]:
        names = [key.name for key in self.keys if key.is_needed]
        if not all(map(record.__contains__, names)):
            cells = {name_key(name): cell for name, cell in record.items()}
            self._require_keys("the record", [name for name in names if name_key(name) not in cells])
            record = {name: cells.get(name_key(name)) for name in names}
        return [key.value(record[key.name]) if key.is_needed else math.nan for key in self.keys]

    @cached_property
    def _first_row_history(self) -> np.ndarray:
        width = len(self.schema.columns)
        return self.with_history(np.ones((1, width)), np.zeros(1, np.int64))[0, width:]

    def to_input_columns(self, contributions: np.ndarray) -> np.ndarray:
        """Add each derived column's contribution to that of its source."""
        if not (self.history or self.keys):
            return contributions
        width = len(self.schema.columns)
        folded = np.pad(contributions[:, :width], ((0, 0), (0, len(self.key_names))))
        for column in range(width, len(self.sources)):
            folded[:, self.sources[column]] += contributions[:, column]
        return folded

    def check(self) -> None:
        names, history = self.schema.names, self.history
        if history and (history.time not in names or max(history.plan.sources, default=0) >= len(names)):
            raise OddrowError("the history refers to a column that the model does not have")
        n_values = {column.name: len(column.categories) for column in self.schema.columns}
        if any(len(key.by_code) not in (0, n_values.get(key.name)) for key in self.keys):
            raise OddrowError("a key column does not match its category")


def fit_layout(
    table: Table, schema: Schema, values: np.ndarray, entity: str | None, time: str | None
) -> tuple[Layout, np.ndarray]:
    """The layout for a training table whose ``values`` have been parsed, and that table's matrix."""
    plain = Layout(schema, None)
    if entity is None or time is None:
        return plain, values
    if plain.kinds[schema.index(time)] != "time":
        listener().note(f"Column {time!r} holds plain numbers, not dates, so they are taken as seconds.")
    entities = numbered(entity_keys(table, entity))[1]
    plan = plan_history(values, plain.kinds, schema.names, entity, time, entities)
    layout = Layout(schema, EntityHistory(entity, time, plan))
    return layout, layout.with_history(values, entities)


def add_keys(
    layout: Layout, table: Table, values: np.ndarray, census: Census | None = None
) -> tuple[Layout, np.ndarray]:
    """A training table's layout and matrix, with the key columns that rules may be found for."""
    widened = replace(layout, keys=plan_keys(table, layout.schema, census))
    return widened, widened.with_keys(values, table)


def _fingerprints(values: np.ndarray, keys: pl.Series) -> pl.Series:
    return pl.DataFrame(values, orient="row").with_columns(entity=keys).hash_rows()
