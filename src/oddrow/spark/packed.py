"""Python objects in a Spark frame, a pickle a row. Spark Connect has neither RDDs nor broadcast variables."""

import functools
import itertools
import operator
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame, types

from oddrow.columns.layout import EntityHistory
from oddrow.spark.batches import Columns, OneThread, has_large_types, map_tables
from oddrow.tables.table import Table

_Item = TypeVar("_Item")
_Grouped = Iterable[tuple[int, Any]]
_SCHEMA = types.StructType().add("group", types.LongType()).add("packed", types.BinaryType())


class Packed:
    """Objects spread over the cluster, each with the number of its group."""

    def __init__(self, frame: DataFrame) -> None:
        self.frame = frame

    @classmethod
    def of(
        cls, frame: DataFrame, columns: Columns, history: EntityHistory | None, compute: Callable[[Table], Any]
    ) -> "Packed":
        """Whatever ``compute`` makes of each batch."""
        is_large, used = has_large_types(frame), frame.select(*columns.names)
        return cls(map_tables(used, columns, history, lambda table, _: [_packed(0, compute(table), is_large)], _SCHEMA))

    def map(self, change: Callable[[Any], Any]) -> "Packed":
        return self._by_partition(lambda items: ((group, change(item)) for group, item in items))

    def reduce(self, tally: Callable[[Any], Any], merge: Callable[[Any, Any], Any], n_mergers: int) -> Any:
        """Merged within each partition, then by ``n_mergers`` tasks, so that the driver gets only a few results."""

        def merged(items: Iterator[Any]) -> _Grouped:
            return [(0, functools.reduce(merge, items, first)) for first in itertools.islice(items, 1)]

        partial = self._by_partition(lambda items: merged(tally(item) for _, item in items))
        fewer = Packed(partial.frame.repartition(n_mergers))._by_partition(lambda items: merged(i for _, i in items))
        return functools.reduce(merge, fewer._collected())

    def regroup(self, split: Callable[[Any], _Grouped], finish: Callable[[Iterator[Any]], Any]) -> list[Any]:
        """``finish`` of each group of the pieces that ``split`` makes."""

        def finished(items: _Grouped) -> _Grouped:
            groups = itertools.groupby(items, operator.itemgetter(0))
            return ((group, finish(piece for _, piece in pieces)) for group, pieces in groups)

        pieces = self._by_partition(lambda items: (piece for _, item in items for piece in split(item))).frame
        return Packed(pieces.repartition("group").sortWithinPartitions("group"))._by_partition(finished)._collected()

    def _collected(self) -> list[Any]:
        return [pickle.loads(cell.as_py()) for cell in self.frame.toArrow()["packed"]]

    def _by_partition(self, work: Callable[[_Grouped], _Grouped]) -> "Packed":
        is_large = has_large_types(self.frame)

        def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            rows = (row for batch in batches for row in zip(*batch.columns, strict=True))
            results = iter(OneThread(work)((group.as_py(), pickle.loads(cell.as_buffer())) for group, cell in rows))
            while result := OneThread(next)(results, None):
                yield _packed(result[0], result[1], is_large)

        return Packed(self.frame.mapInArrow(OneThread(task), _SCHEMA))


def _packed(group: int, item: Any, is_large: bool) -> pa.RecordBatch:
    cell = pa.array([pickle.dumps(item, pickle.HIGHEST_PROTOCOL)], pa.large_binary() if is_large else pa.binary())
    return pa.record_batch([pa.array([group], pa.int64()), cell], _SCHEMA.names)


class Shipped(Generic[_Item]):
    """An object that travels with each task, but that a worker unpickles only once."""

    def __init__(self, item: _Item) -> None:
        self._name, self._pickle = uuid.uuid4(), pickle.dumps(item, pickle.HIGHEST_PROTOCOL)

    @property
    def value(self) -> _Item:
        if (item := _LATEST.get(self._name)) is None:
            _LATEST.clear()
            item = _LATEST[self._name] = pickle.loads(self._pickle)
        return item


_LATEST: dict[uuid.UUID, Any] = {}
