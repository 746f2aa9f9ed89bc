"""The matrix that a model sees: the schema's columns, then any that are derived from each entity's earlier rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from oddrow.columns.column import Column
from oddrow.columns.history import HistoryPlan, history_values, plan_history
from oddrow.columns.schema import Schema
from oddrow.columns.special import entity_keys
from oddrow.errors import OddrowError
from oddrow.runtime.progress import listener
from oddrow.tables.table import Table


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

    @cached_property
    def extended(self) -> Schema:
        """The schema with one more number column for each derived one."""
        derived = self.history.plan.names if self.history else ()
        return replace(self.schema, columns=(*self.schema.columns, *(Column(name, "number") for name in derived)))

    @property
    def kinds(self) -> tuple[str, ...]:
        roles = tuple(column.role for column in self.schema.columns)
        return (*roles, *self.history.plan.kinds) if self.history else roles

    @cached_property
    def sources(self) -> np.ndarray:
        """For each column of the matrix, the schema's column that it comes from."""
        derived = self.history.plan.sources if self.history else ()
        return np.array([*range(len(self.schema.columns)), *derived], np.int64)

    def values(self, table: Table, earlier: Table | None = None) -> np.ndarray:
        """The matrix for a table. ``earlier`` holds rows that count as history but are not scored."""
        self.check_history(earlier is not None)
        values = self.schema.values(table)
        if not self.history:
            return values
        rows, keys = values, entity_keys(table, self.history.entity)
        if earlier is not None:
            old, old_keys = self.schema.values(earlier), entity_keys(earlier, self.history.entity)
            repeated = _fingerprints(old, old_keys).is_in(_fingerprints(values, keys).implode())
            if repeated.any():
                listener().note(f"{repeated.sum():,} rows of {earlier.name} are also in {table.name}, and count once.")
            rows, keys = np.vstack([old[~repeated.to_numpy()], values]), pl.concat([old_keys.filter(~repeated), keys])
        return self.with_history(rows, _codes(keys))[len(rows) - len(values) :]

    def with_history(self, values: np.ndarray, entities: np.ndarray) -> np.ndarray:
        """The schema's ``values``, and to their right the columns derived from each entity's earlier rows."""
        assert self.history
        times = values[:, self.schema.index(self.history.time)]
        return np.hstack([values, history_values(self.history.plan, values, entities, times)])

    def check_history(self, given: bool) -> None:
        if given and not self.history:
            raise OddrowError("this model was fitted without an entity and a time, so it has no use for a history")

    def record(self, record: Mapping[str, Any]) -> np.ndarray:
        """The one-row matrix for a record, which has no earlier rows."""
        values = self.schema.record(record)
        return (np.concatenate([values, self._first_row_history]) if self.history else values)[None]

    @cached_property
    def _first_row_history(self) -> np.ndarray:
        width = len(self.schema.columns)
        return self.with_history(np.ones((1, width)), np.zeros(1, np.int64))[0, width:]

    def to_input_columns(self, contributions: np.ndarray) -> np.ndarray:
        """Add each derived column's contribution to that of its source."""
        if not self.history:
            return contributions
        width = len(self.schema.columns)
        folded = contributions[:, :width].copy()
        for column in range(width, len(self.sources)):
            folded[:, self.sources[column]] += contributions[:, column]
        return folded

    def check(self) -> None:
        if self.history and (
            self.history.time not in self.schema.names or self.sources.max() >= len(self.schema.columns)
        ):
            raise OddrowError("the history refers to a column that the model does not have")


def fit_layout(
    table: Table, schema: Schema, values: np.ndarray, entity: str | None, time: str | None
) -> tuple[Layout, np.ndarray]:
    """The layout for a training table whose ``values`` have been parsed, and that table's matrix."""
    plain = Layout(schema, None)
    if entity is None or time is None:
        return plain, values
    if plain.kinds[schema.index(time)] != "time":
        listener().note(f"Column {time!r} holds plain numbers, not dates, so they are taken as seconds.")
    entities = _codes(entity_keys(table, entity))
    plan = plan_history(values, plain.kinds, schema.names, entity, time, entities)
    layout = Layout(schema, EntityHistory(entity, time, plan))
    return layout, layout.with_history(values, entities)


def _codes(keys: pl.Series) -> np.ndarray:
    """A number for each row's entity, in the order of their names; -1 where there is none."""
    names = keys.drop_nulls().unique().sort()
    return keys.cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def _fingerprints(values: np.ndarray, keys: pl.Series) -> pl.Series:
    return pl.DataFrame(values, orient="row").with_columns(entity=keys).hash_rows()
