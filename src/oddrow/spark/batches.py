"""Runs oddrow's own code over a Spark frame, one Arrow batch at a time.

Spark reads a dot in a column's name as a path and ignores its case, so columns travel under their positions
(``c0``, ``c1``, ...) and get their names back where a batch becomes a table.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from oddrow.columns.layout import EntityHistory
from oddrow.columns.special import entity_keys
from oddrow.errors import OddrowError
from oddrow.runtime.threads import limit_threads
from oddrow.tables.read.opening import read_table
from oddrow.tables.table import ReadOptions, Table

_ENTITY, _POSITION = "entity", "position"
_TIMES = (types.DateType, types.TimestampType, types.TimestampNTZType, types.DayTimeIntervalType)
_SCALARS = (types.NumericType, types.StringType, types.BooleanType, types.NullType, *_TIMES)
_GATHERED_BYTES = 24 * 2**20


@dataclass(frozen=True)
class Columns:
    """The columns of a frame that oddrow reads: ``names`` maps the name that each travels under to its own."""

    names: dict[str, str]
    reading: ReadOptions
    zone: str

    def table(self, batch: pa.RecordBatch | pa.Table) -> Table:
        zoned = pa.timestamp("us", self.zone)
        cells = [
            part.cast(zoned) if getattr(part.type, "tz", None) else part
            for part in batch.select(list(self.names)).columns
        ]
        return read_table(pa.table(cells, names=list(self.names.values())), self.reading)

    def blank_table(self) -> Table:
        """One empty row, on which the driver can try a job out before the cluster starts on it."""
        return self.table(pa.table({name: pa.nulls(1) for name in self.names}))

    def only(self, wanted: Iterable[str]) -> "Columns":
        """These columns alone, matched as a table matches them. One that is missing is an error."""
        found = set(map(self.blank_table().find, wanted))
        return replace(self, names={key: name for key, name in self.names.items() if name in found})


def by_position(frame: DataFrame, reading: ReadOptions) -> tuple[DataFrame, Columns]:
    """The frame with its columns named by position, and those of them that hold one plain value a cell."""
    if not isinstance(frame, DataFrame):
        raise OddrowError(f"expected a Spark DataFrame, not {type(frame).__name__}; oddrow.scan takes other tables")
    fields = {f"c{position}": field for position, field in enumerate(frame.schema.fields)}
    names = {key: field.name for key, field in fields.items() if isinstance(field.dataType, _SCALARS)}
    if not names:
        raise OddrowError("the frame has no column of numbers, text, booleans or times; unpack its arrays or structs")
    if repeated := [name for name in names.values() if frame.columns.count(name) > 1]:
        raise OddrowError(f"the frame has several columns named {repeated[0]!r}; rename or drop all but one")
    return frame.toDF(*fields), Columns(names, reading, _session_zone(frame))


def _session_zone(frame: DataFrame) -> str:
    """As Arrow spells it. Spark labels timestamps with the setting as it was typed, which may be PST or GMT+8."""
    session: Any = frame.sparkSession
    times = session._jvm.org.apache.spark.sql.catalyst.util.DateTimeUtils
    zone: str = times.getZoneId(session.conf.get("spark.sql.session.timeZone")).normalized().getId()
    return "UTC" if zone == "Z" else zone


def map_batches(
    frame: DataFrame,
    columns: Columns,
    history: EntityHistory | None,
    compute: Callable[[Table], pl.DataFrame],
    added: list[types.StructField],
    kept: list[str] | None = None,
) -> DataFrame:
    """The ``kept`` columns, or all, with the ones that ``compute`` makes. With a history, it sees entities whole."""
    kept = frame.columns if kept is None else kept
    schema = types.StructType([*(frame.schema[name] for name in kept), *added])
    large_text = frame.sparkSession.conf.get("spark.sql.execution.arrow.useLargeVarTypes") == "true"
    task = _Task(columns, compute, kept, schema.names, history is not None, large_text)
    return (_sorted_by_entity(frame, columns, history) if history else frame).mapInArrow(task, schema)


@dataclass(frozen=True)
class _Task:
    """What a worker runs. As a class, unlike a closure, it makes the worker import this package before Polars."""

    columns: Columns
    compute: Callable[[Table], pl.DataFrame]
    kept: list[str]
    names: list[str]
    by_entity: bool
    large_text: bool

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        filled = (batch for batch in batches if batch.num_rows)
        for together in _gathered(_whole_entities(filled) if self.by_entity else filled):
            try:
                with limit_threads(1):
                    made = self.compute(self.columns.table(pa.Table.from_batches(together)))
            except OddrowError as error:
                raise OddrowError(f"{error} (any row number counts within one batch of a partition)") from error
            arrays, start = [self._array(cells) for cells in made], 0
            for batch in together:
                added = [array.slice(start, batch.num_rows) for array in arrays]
                yield pa.record_batch([*(batch[name] for name in self.kept), *added], names=self.names)
                start += batch.num_rows

    def _array(self, cells: pl.Series) -> pa.Array:
        array = cells.to_arrow(compat_level=pl.CompatLevel.oldest())
        return array.cast(pa.string()) if cells.dtype == pl.String and not self.large_text else array


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    """Several batches at a time. On one of Spark's, a third of the work is what every call costs."""
    together, size = [], 0
    for batch in batches:
        together.append(batch)
        if (size := size + batch.get_total_buffer_size()) >= _GATHERED_BYTES:
            yield together
            together, size = [], 0
    if together:
        yield together


def row_hash(names: Iterable[str], seed: int) -> Column:
    """A 64-bit hash of these cells. Spark's hash skips a null, which would make (1, null) and (null, 1) alike."""
    return functions.xxhash64(
        functions.lit(seed), *(part for name in names for part in (functions.col(name), functions.isnull(name)))
    )


def _sorted_by_entity(frame: DataFrame, columns: Columns, history: EntityHistory) -> DataFrame:
    """Each entity's rows in one partition, side by side. Keys come from the same code as on one machine."""
    keyed = map_batches(
        frame,
        columns.only([history.entity]),
        None,
        lambda table: entity_keys(table, history.entity).to_frame(),
        [types.StructField(_ENTITY, types.StringType())],
    )
    # Rows with no entity have no history either, so they can be spread over the cluster.
    spread = functions.when(functions.isnull(_ENTITY), row_hash(columns.names, 0))
    # As on one machine, of an entity's rows with the same time, the first in the frame is the earlier.
    numbered = keyed.withColumn(_POSITION, functions.monotonically_increasing_id())
    return numbered.repartition(_ENTITY, spread).sortWithinPartitions(_ENTITY, _POSITION)


def _whole_entities(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Cuts sorted batches between entities. Many small entities still share one call, unlike in a grouped map."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        keys = batch[_ENTITY]
        last_starts = keys.index(keys[-1]).as_py() if keys[-1].is_valid else len(keys)
        if last_starts:
            yield pa.concat_batches([*held, batch[:last_starts]])
            held = []
        elif held and held[-1][_ENTITY][-1] != keys[0]:
            yield pa.concat_batches(held)
            held = []
        if last_starts < len(keys):
            held.append(batch[last_starts:])
    if held:
        yield pa.concat_batches(held)
