"""Tables that are already in memory: any frame that narwhals knows, NumPy arrays, dicts and lists."""

import contextlib
import datetime
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.runtime.arrays import is_sparse
from oddrow.tables.read.source import flattened, reading
from oddrow.tables.sizes import check_fits
from oddrow.tables.table import ArrayTable, Origin, ReadOptions, Table

_NAME = "the table"
_UNNAMED = "x0"  # as the only column of an array is called


class FrameTable(Table):
    """Gives results back in the caller's kind of frame, with its own index, labels and column types."""

    original: Any  # a Polars frame, or a narwhals one
    labels: Any = None  # pandas' own, which may repeat or be numbers

    def native(self, frame: pl.DataFrame, with_input: bool = False) -> Any:
        own, renamed = self.original, self.renamed(frame.columns)
        if isinstance(own, pl.DataFrame):
            return own.rename(renamed).hstack(frame) if with_input else frame
        import narwhals as nw

        convert = pl.Series.to_arrow if self.labels is None else _for_pandas
        result = nw.from_dict({cells.name: convert(cells) for cells in frame}, backend=own.implementation)
        if self.labels is not None and frame.height == self.n_rows:
            result = nw.from_native(result.to_native().set_axis(nw.maybe_get_index(own)))
        if not with_input:
            return result.to_native()
        joined = nw.concat([own.rename(renamed), result], how="horizontal").to_native()
        if self.labels is not None:
            joined.columns = [renamed.get(label, label) for label in self.labels] + frame.columns
        return joined


def memory_table(data: Any, options: ReadOptions) -> Table:
    """Wrap a frame, a series, an array, a dict of columns, one record or a list of records or rows."""
    if isinstance(data, pl.DataFrame):
        table = _table(FrameTable, data.columns, data.get_columns(), options)
        table.original = data
        return table
    if isinstance(data, Mapping | list | tuple | np.ndarray):
        return _plain_table(data, options)
    import narwhals as nw

    if nw.dependencies.is_pandas_like_series(data) or isinstance(data, pl.Series):
        return memory_table(data.to_frame(_UNNAMED if data.name in (None, "") else data.name), options)
    if type(data).__name__ == "RecordBatch":
        data = sys.modules["pyarrow"].table(data)
    labels = data.columns if nw.dependencies.is_pandas_like_dataframe(data) else None
    if labels is not None:
        data = data.set_axis(Origin(_NAME, list(map(str, labels))).columns, axis=1)
    with reading(_NAME, "a data frame", nw.exceptions.DuplicateError):
        frame = nw.from_native(data, pass_through=True)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    if not isinstance(frame, nw.DataFrame):
        return _plain_table(data, options)
    if frame.implementation.is_polars():
        return memory_table(frame.to_native(), options)
    columns = list(map(_from_series, frame.iter_columns()))
    table = _table(FrameTable, frame.columns if labels is None else labels, columns, options)
    table.original, table.labels = frame, labels
    return table


def records_table(records: Sequence[Mapping[str, Any]], options: ReadOptions | None = None) -> Table:
    keys = list(dict.fromkeys(key for record in records for key in record))
    columns = [from_objects([record.get(key) for record in records]) for key in keys]
    return _table(Table, keys, columns, options or ReadOptions())


def _plain_table(data: Any, options: ReadOptions) -> Table:
    if isinstance(data, Mapping):
        if not data or not all(np.ndim(cells) == 1 for cells in data.values()):
            return records_table([data], options)
        if len(set(map(len, data.values()))) > 1:
            raise OddrowError("the table's columns differ in length; give each the same number of cells")
        return _table(Table, data, [from_objects(cells) for cells in data.values()], options)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        return records_table(data, options)
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        return memory_table(pl.DataFrame(data), options)
    if is_sparse(data):
        check_fits("the sparse matrix", 8 * data.shape[0] * data.shape[1])
        data = data.toarray()
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    array = np.asarray(data, object if isinstance(data, list | tuple) else None)
    if array.dtype.names and array.ndim == 1:
        return _plain_table({name: array[name] for name in array.dtype.names}, options)
    if array.ndim != 2 or array.dtype.kind == "c":
        found = f"{array.dtype} of shape {array.shape}" if array.ndim else type(data).__name__
        raise OddrowError(f"expected a path, a data frame or a 2-D array of rows and columns, got {found}")
    names = [f"x{place}" for place in range(array.shape[1])]
    if array.dtype.kind in "fiub":
        return ArrayTable(array, Origin("the array", names, options))
    return _table(Table, names, [from_objects(cells) for cells in array.T], options)


def _table(kind: type[Table], headers: Any, columns: list[pl.Series], options: ReadOptions) -> Any:
    flat = list(flattened((str(header), cells.dtype, cells) for header, cells in zip(headers, columns, strict=True)))
    origin = Origin(_NAME, [header for header, _ in flat], options)
    return kind(pl.DataFrame({own: cells for own, (_, cells) in zip(origin.columns, flat, strict=True)}), origin)


def _from_series(cells: Any) -> pl.Series:
    """From a narwhals series."""
    dtype = getattr(cells.to_native(), "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return pl.Series(cells.to_numpy())
    if not (isinstance(dtype, np.dtype) and dtype.kind in "Oc"):
        # Without PyArrow, or for a type that Polars lacks, such as times at +05:30, go cell by cell.
        with contextlib.suppress(ImportError, TypeError, ValueError, pl.exceptions.PolarsError):
            if not isinstance((series := cells.to_polars()).dtype, pl.BaseExtension):
                return _declared(series, dtype)
    values = [
        None if is_null else cell for cell, is_null in zip(cells.to_list(), cells.is_null().to_list(), strict=True)
    ]
    return _declared(from_objects(values), dtype)


def _declared(cells: pl.Series, dtype: Any) -> pl.Series:
    """pandas' categories of whole numbers stay categories."""
    is_coded = str(dtype) == "category" and dtype.categories.dtype.kind in "iu"
    return cells.cast(pl.Int64).cast(pl.String).cast(pl.Categorical) if is_coded else cells


def _for_pandas(cells: pl.Series) -> Any:
    """Without PyArrow. pandas inspects text cell by cell, so it is shown only the few that are filled."""
    if cells.dtype != pl.String:
        return cells.to_numpy(writable=True)
    is_filled = cells.is_not_null().to_numpy()
    filled = sys.modules["pandas"].Series(cells.drop_nulls().to_numpy()).array
    return filled.take(np.where(is_filled, is_filled.cumsum() - 1, -1), allow_fill=True)


def from_objects(cells: Any) -> pl.Series:
    """A column of Python objects; as text if they are of several kinds, since text is parsed cell by cell."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiub":
        return pl.Series(cells)
    cells = [_python_value(cell) for cell in cells]
    kinds = set(map(type, cells)) - {type(None)}
    if (len(kinds) <= 1 and not _has_offset(cells)) or kinds == {int, float}:
        try:
            series = pl.Series(cells, dtype=pl.Float64 if float in kinds else None)
            if series.dtype != pl.Object:
                return series
        except (TypeError, ValueError, OverflowError, RuntimeError, pl.exceptions.PolarsError):
            pass
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _has_offset(cells: list[Any]) -> bool:
    """Whether these are moments with a plain offset, which Polars would drop."""
    zone = getattr(next(filter(lambda cell: cell is not None, cells), None), "tzinfo", None)
    return isinstance(zone, datetime.timezone) and zone != datetime.UTC


def _python_value(cell: Any) -> Any:
    if isinstance(cell, np.generic):
        return cell.astype("datetime64[us]").item() if isinstance(cell, np.datetime64) else cell.item()
    return None if type(cell).__name__ in ("NaTType", "NAType") else cell
