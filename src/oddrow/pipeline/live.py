"""Scores rows as they come, each against what is remembered of its entity."""

import hashlib
import os
import time
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from oddrow.columns.history.memory import Memory
from oddrow.columns.identity import cell_key, entity_keys, numbered
from oddrow.columns.labels import LabelColumn
from oddrow.columns.layout import Layout
from oddrow.columns.results import Result
from oddrow.detector.fitted import FittedDetector
from oddrow.detector.result import as_record, record_result
from oddrow.errors import OddrowError
from oddrow.pipeline.datasets import Dataset, StreamedFile, has_history, loaded
from oddrow.pipeline.row_blocks import Block, Blocks, StreamedBlocks
from oddrow.runtime.arrays import joined
from oddrow.runtime.progress import listener
from oddrow.tables.cells.words import name_key
from oddrow.tables.read.source import Source
from oddrow.tables.table import ReadOptions, Table
from oddrow.text.escaping import quoted

_YEAR_SECONDS = 365 * 86_400


class Live:
    """A detector that remembers each entity's past. `Detector.live` makes one. Several threads may call it."""

    def __init__(
        self, fitted: FittedDetector, reading: ReadOptions, history: Any, state: str | os.PathLike[str] | None
    ) -> None:
        layout = fitted.layout
        if not layout.history:
            raise OddrowError("this model has no entity to remember; fit it with --entity and --time")
        self._fitted, self._reading, self._history = fitted, reading, layout.history
        self._derived, self._clock = (
            slice(len(layout.schema.columns), layout.first_key),
            layout.schema.index(layout.history.time),
        )
        self._training_end = fitted.profile.quantiles.item(-1, self._clock)
        self._memory = Memory(layout.history.plan, _owner(layout), state)
        try:
            if has_history(history):
                self.remember(history)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<oddrow.Live by {self._history.entity}>"

    @property
    def n_entities(self) -> int:
        """How many entities it remembers."""
        return len(self._memory)

    def scan_record(self, record: Mapping[str, Any], *, remember: bool = True) -> Result:
        """Score a record against its entity's past, and then add it to that past, unless ``remember`` is false.

        A record that is older than its entity's latest is scored without its timing, and is not remembered. One that
        comes twice counts twice, as in a table. One that raises an error leaves no trace.
        """
        record = as_record(record)
        values = self._fitted.layout.record(record, self._reading)
        moment, entity = values.item(0, self._clock), cell_key(self._entity_of(record))
        values[:, self._derived] = self._memory.record(entity, moment, values, remember and not self._too_far(moment))
        return record_result(self._fitted, record, values)

    def remember(self, table: Any) -> None:
        """Add a table's rows to the past without scoring them. Those that the state already covers are passed over."""
        rows = loaded(table, self._reading)
        self._remembered(rows, self._fitted.schema.values(rows), only_newer=True)

    def close(self) -> None:
        """Close the state. Nothing is lost without this: each record is in the file once it has been scored."""
        self._memory.close()

    def transaction(self) -> Any:
        """A block whose records are remembered only if it ends without an exception. Other threads wait for it."""
        return self._memory.transaction()

    def values(self, table: Table) -> np.ndarray:
        """The matrix for a table's rows, which are remembered. None may be older than its entity's state."""
        layout = self._fitted.layout
        with self.transaction():
            derived, late = self._remembered(table, values := layout.schema.values(table), only_newer=False)
            if len(late):
                raise OddrowError(
                    f"{table.where(self._history.time, late[0])}: the state already has a later row for this "
                    f"{self._history.entity}; score each file once, with its rows in time order"
                )
        return layout.with_keys(joined(values, derived), table)

    def _remembered(self, table: Table, values: np.ndarray, only_newer: bool) -> tuple[np.ndarray, np.ndarray]:
        names, entities = numbered(entity_keys(table, self._history.entity))
        times = values[:, self._clock]
        entities = np.where(self._too_far(times), -1, entities)
        return self._memory.table(names.to_list(), entities, times, values, only_newer)

    def _too_far(self, times: Any) -> Any:
        """Remembered, a time far in the future would make all its entity's records late for ever after."""
        is_far = (times > max(time.time(), self._training_end) + _YEAR_SECONDS) & (times < np.inf)
        if is_far if isinstance(is_far, bool) else is_far.any():
            listener().note(f"Rows whose {self._history.time} is over a year in the future are not remembered.")
        return is_far

    def _entity_of(self, record: Mapping[str, Any]) -> Any:
        if (name := self._history.entity) in record:
            return record[name]
        for key, cell in record.items():
            if name_key(key) == name_key(name):
                return cell
        raise OddrowError(f"the record lacks a column that the model needs: {quoted(name)}; add or rename")


class RememberedRows(Dataset):
    """A table whose history is in a state, so that a file can be streamed. It is parsed only once."""

    def __init__(self, table: Source | Table, live: Live) -> None:
        self._rows, self._live = StreamedFile(table) if isinstance(table, Source) else Dataset(table), live
        self.is_loaded = self._rows.is_loaded

    def batches(self, layout: Layout, labels: LabelColumn | None) -> Iterator[Table]:
        return self._rows.batches(layout, labels)

    def parse(self, batch: Table, layout: Layout, labels: LabelColumn | None) -> Block:
        return Block(self._live.values(batch), labels.read(batch) if labels else None)

    def parsed(self, layout: Layout, labels: LabelColumn | None, n_rows: int = 0) -> Blocks:
        return StreamedBlocks.kept(
            (self.parse(one, layout, labels) for one in self.batches(layout, labels)), "the values"
        )


def _owner(layout: Layout) -> bytes:
    """Equal for models that give a state the same meaning, such as one and the same after verdicts."""
    assert layout.history
    plan, columns = layout.history.plan, layout.schema.columns
    codings = [
        (columns[at].name, columns[at].counts.tolist(), columns[at].offset, columns[at].zone) for at in plan.sources
    ]
    return hashlib.sha256(
        repr((plan.entity, plan.measures, plan.fewest_earlier, plan.most_kept, codings)).encode()
    ).digest()
