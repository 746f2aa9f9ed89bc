"""Tables that are already in memory: Polars, pandas, Arrow, NumPy, dicts and lists."""

import datetime
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.runtime.arrays import is_sparse
from oddrow.tables.limits import check_fits
from oddrow.tables.table import ArrayTable, Origin, ReadOptions, Table

_NAME = "the table"
_UNNAMED = "x0"  # as the only column of an array is called


class PandasTable(Table):
    """Gives results back with the caller's index and column types."""

    original: Any

    def native(self, frame: pl.DataFrame, with_input: bool = False) -> Any:
        pandas = sys.modules["pandas"]
        index = self.original.index if frame.height == self.n_rows else None
        result = pandas.DataFrame({column.name: _to_pandas(column) for column in frame}, index=index, copy=False)
        if not with_input:
            return result
        return pandas.concat([self.original.rename(columns=self.renamed(frame.columns)), result], axis=1)


class ArrowTable(Table):
    """Gives results back with the caller's own Arrow columns."""

    original: Any

    def native(self, frame: pl.DataFrame, with_input: bool = False) -> Any:
        added = frame.to_arrow()
        if not with_input:
            return added
        renamed = self.renamed(frame.columns)
        names = [renamed.get(name, name) for name in self.original.column_names] + frame.columns
        return type(added).from_arrays([*self.original.columns, *added.columns], names=names)


def memory_table(data: Any, options: ReadOptions) -> Table:
    """Wrap a frame, a series, an array, a dict of columns, one record or a list of records or rows."""
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.Series):
        data = data.to_frame(data.name or _UNNAMED)
    elif _is_from("pandas", data, "Series"):
        data = data.to_frame(_UNNAMED if data.name is None else data.name)
    if isinstance(data, pl.DataFrame):
        return _table(Table, data.columns, data.get_columns(), options)
    if _is_from("pandas", data, "DataFrame"):
        table = _table(PandasTable, data.columns, [_from_pandas(cells) for _, cells in data.items()], options)
    elif _is_from("pyarrow", data, "Table", "RecordBatch"):
        table = _table(ArrowTable, data.column_names, list(map(_from_arrow, data.columns)), options)
    else:
        return _plain_table(data, options)
    table.original = data
    return table


def records_table(records: Sequence[Mapping[str, Any]], options: ReadOptions | None = None) -> Table:
    keys = list(dict.fromkeys(key for record in records for key in record))
    columns = [_from_objects([record.get(key) for record in records]) for key in keys]
    return _table(Table, keys, columns, options or ReadOptions())


def _plain_table(data: Any, options: ReadOptions) -> Table:
    if isinstance(data, Mapping):
        if not data or not all(np.ndim(cells) == 1 for cells in data.values()):
            return records_table([data], options)
        if len(set(map(len, data.values()))) > 1:
            raise OddrowError("the table's columns differ in length; give each the same number of cells")
        return _table(Table, data, [_from_objects(cells) for cells in data.values()], options)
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
    return _table(Table, names, [_from_objects(cells) for cells in array.T], options)


def _table(kind: type[Table], headers: Any, columns: list[pl.Series], options: ReadOptions) -> Any:
    origin = Origin(_NAME, list(map(str, headers)), options)
    return kind(pl.DataFrame(dict(zip(origin.columns, columns, strict=True))), origin)


def _is_from(module: str, data: Any, *classes: str) -> bool:
    return module in sys.modules and isinstance(data, tuple(getattr(sys.modules[module], name) for name in classes))


def _from_arrow(cells: Any) -> pl.Series:
    try:
        return pl.Series(cells)
    except pl.exceptions.ComputeError:  # Polars has no zone for an offset such as +05:30, but text keeps it
        return pl.Series(cells.cast("string"))


def _from_pandas(cells: Any) -> pl.Series:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiub":
        return pl.Series(cells.to_numpy())
    if cells.dtype.name == "category" and cells.cat.categories.dtype.kind in "iu":
        return _from_pandas(cells.astype("Int64")).cast(pl.String).cast(pl.Categorical)
    if cells.dtype != object:
        try:
            series = pl.from_pandas(cells)
            if isinstance(series, pl.Series) and not isinstance(series.dtype, pl.BaseExtension):
                return series
        except (ImportError, TypeError, ValueError, pl.exceptions.PolarsError):
            pass  # without PyArrow, or for a type that only pandas has, go cell by cell
    return _from_objects(cells.astype(object).where(cells.notna(), None).to_list())


def _to_pandas(cells: pl.Series) -> Any:
    """Without PyArrow. pandas inspects text cell by cell, so it is shown only the few that are filled."""
    if cells.dtype != pl.String:
        return cells.to_numpy(writable=True)
    is_filled = cells.is_not_null().to_numpy()
    filled = sys.modules["pandas"].Series(cells.drop_nulls().to_numpy()).array
    return filled.take(np.where(is_filled, is_filled.cumsum() - 1, -1), allow_fill=True)


def _from_objects(cells: Any) -> pl.Series:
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
