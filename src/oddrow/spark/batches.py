"""Runs oddrow's own code over a Spark frame, one Arrow batch at a time.

Spark reads a dot in a column's name as a path and ignores its case, so columns travel under their positions
(``c0``, ``c1``, ...) and get their names back where a batch becomes a table.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from oddrow.columns.identity import entity_keys
from oddrow.columns.layout import EntityHistory
from oddrow.errors import OddrowError
from oddrow.runtime.progress import Listener, listening
from oddrow.runtime.threads import limit_threads
from oddrow.tables.read.opening import read_table
from oddrow.tables.table import ReadOptions, Table
from oddrow.text.escaping import quoted

_ENTITY, _POSITION = "entity", "position"
_TIMES = (types.DateType, types.TimestampType, types.TimestampNTZType, types.DayTimeIntervalType)
_SCALARS = (types.NumericType, types.StringType, types.BooleanType, types.NullType, *_TIMES)
# As a count of its last unit, and as text.
_INTERVALS: dict[type, str] = {types.YearMonthIntervalType: "int", types.CalendarIntervalType: "string"}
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

    def batch(self, batch: pa.Table) -> Table:
        """The same, for rows that are not the whole frame: what they lack, other rows may have."""
        frame, origin = (table := self.table(batch)).frame, table.origin
        return Table(frame, origin, whole=lambda: iter([frame]))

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
    renamed = _cast(frame.toDF(*fields), {key: kind for key, field in fields.items() if (kind := _stand_in(field))})
    plain = (field.name for field in renamed.schema.fields if isinstance(field.dataType, _SCALARS))
    names = {key: fields[key].name for key in plain}
    if not names:
        raise OddrowError("the frame has no column of numbers, text, booleans or times; unpack its arrays or structs")
    if repeated := [name for name in names.values() if frame.columns.count(name) > 1]:
        raise OddrowError(f"the frame has several columns named {repeated[0]!r}; rename or drop all but one")
    return renamed, Columns(names, reading, _session_zone(frame))


def with_own_types(renamed: DataFrame, frame: DataFrame) -> DataFrame:
    """Undo the changes of type that ``by_position`` made to ``frame``."""
    pairs = zip(renamed.columns, frame.schema.fields, strict=False)
    return _cast(renamed, {key: own.dataType for key, own in pairs if _stand_in(own)})


def _cast(frame: DataFrame, kinds: dict[str, Any]) -> DataFrame:
    return frame.withColumns({key: functions.col(key).cast(kind) for key, kind in kinds.items()}) if kinds else frame


def _stand_in(field: types.StructField) -> str:
    """The type that a column travels as, if Arrow cannot carry its own."""
    if stand_in := _INTERVALS.get(type(field.dataType)):
        return stand_in
    inner = field.dataType.simpleString()
    if re.search(r"[<:,]interval(?: year| month|[>,])", inner):
        raise OddrowError(f"column {quoted(field.name)} is of type {inner}, which Arrow cannot carry; drop or cast it")
    return ""


def _session_zone(frame: DataFrame) -> str:
    """As Arrow spells it. The setting may be typed as PST or GMT+8, so Spark is asked for the zone's own name."""
    if not any(isinstance(field.dataType, types.TimestampType) for field in frame.schema.fields):
        return "UTC"
    zone: str = frame.sparkSession.sql("select date_format(current_timestamp(), 'VV')").collect()[0][0]
    return "UTC" if zone in ("Z", "UT") else re.sub(r"^(?:GMT|UTC?)(?=[+-])", "", zone)


def has_large_types(frame: DataFrame) -> bool:
    """Whether the session wants Arrow's text and bytes with 64-bit offsets."""
    return frame.sparkSession.conf.get("spark.sql.execution.arrow.useLargeVarTypes") == "true"


def map_batches(
    frame: DataFrame,
    columns: Columns,
    history: EntityHistory | None,
    compute: Callable[[Table], pl.DataFrame],
    added: list[types.StructField],
) -> DataFrame:
    """The frame's columns, with the ones that ``compute`` makes. With a history, it sees entities whole."""
    kept, schema = frame.columns, types.StructType([*frame.schema.fields, *added])
    large_text = has_large_types(frame)

    def as_arrow(cells: pl.Series) -> pa.Array:
        array = cells.to_arrow(compat_level=pl.CompatLevel.oldest())
        return array.cast(pa.string()) if cells.dtype == pl.String and not large_text else array

    def beside(table: Table, together: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
        arrays, starts = list(map(as_arrow, compute(table))), itertools.accumulate(map(len, together), initial=0)
        return [
            pa.record_batch([*batch.select(kept), *(array.slice(start, len(batch)) for array in arrays)], schema.names)
            for batch, start in zip(together, starts, strict=False)
        ]

    return map_tables(frame, columns, history, beside, schema)


def map_tables(
    frame: DataFrame,
    columns: Columns,
    history: EntityHistory | None,
    work: Callable[..., Any],
    schema: types.StructType,
) -> DataFrame:
    """The Arrow batches that ``work`` makes of each table and of the batches that it came from."""
    on_one_thread, by_entity = OneThread(work), history is not None

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        filled = (batch for batch in batches if batch.num_rows)
        for together in _gathered(_whole_entities(filled) if by_entity else filled):
            try:
                yield from on_one_thread(columns.batch(pa.Table.from_batches(together)), together)
            except OddrowError as error:
                raise OddrowError(f"{error} (any row number counts within one batch of a partition)") from error

    return (_sorted_by_entity(frame, columns, history) if history else frame).mapInArrow(OneThread(task), schema)


@dataclass(frozen=True)
class OneThread:
    """What a worker runs. As a class, unlike a closure, it makes the worker import this package before Polars."""

    work: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        with limit_threads(1), listening(Listener()):
            return self.work(*arguments)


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
