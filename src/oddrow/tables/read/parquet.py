"""One Parquet file, several with the same columns, or a Delta table."""

import contextlib
import functools
import io
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from oddrow.errors import OddrowError, import_extra
from oddrow.tables.read.source import Source, flattened, for_polars, no_rows, reading
from oddrow.tables.scratch import ScratchFile
from oddrow.tables.sizes import check_fits
from oddrow.tables.table import HEAD_ROWS, Origin, ReadOptions, Table
from oddrow.text.escaping import printable, quoted

BATCH_BYTES = 48 * 2**20
MOST_READINGS = 8  # Polars reads a whole row group from disk for each slice of it, though it decodes only the slice
_ENDINGS = (".parquet", ".pq", ".parq", "")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Tables that keep deleted rows in their files, and a log that says which.
_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}


def open_folder(folder: Path, name: str, options: ReadOptions) -> Source:
    """A Delta table, or else every Parquet file below the folder."""
    found = (file for file in folder.rglob("*") if not any(part[0] in "._" for part in file.relative_to(folder).parts))
    files = tuple(sorted(file for file in found if file.suffix.lower() in _ENDINGS and file.is_file()))
    if (folder / "_delta_log").is_dir():
        delta = import_extra("deltalake", "delta")
        with reading(name, "a Delta table", delta.exceptions.DeltaError):
            return ParquetSource([pl.scan_delta(delta.DeltaTable(folder))], name, options, files)
    if not files:
        raise OddrowError(f"{name} is a folder without Parquet files; check the path")
    return open_parquet(files, name, options, folder)


def open_parquet(
    files: tuple[Path, ...],
    name: str,
    options: ReadOptions,
    folder: Path | None = None,
    paths: tuple[Path, ...] | None = None,
) -> Source:
    """Below a ``folder``, names such as year=2024 give columns, as Spark and Hive mean them."""
    for parent in {parent for file in files for parent in file.parents} if folder or len(files) > 1 else ():
        if kind := next((kind for log, kind in _LOGS.items() if any(parent.glob(log))), None):
            remedy = "name that folder itself" if "Delta" in kind else "export its current rows"
            raise OddrowError(f"{printable(str(parent))} is {kind} table, whose files hold deleted rows too; {remedy}")
    scans, partitions = [], _partitions(files, folder) if folder else pl.DataFrame()
    for place, file in enumerate(files):
        with reading(name if len(files) == 1 else printable(str(file)), "Parquet"):
            scan = _scan(file)
            names = scan.collect_schema()
        scans.append(
            scan.with_columns(
                pl.lit(one[place], one.dtype).alias(one.name) for one in partitions if one.name not in names
            )
        )
        if odd := set(scans[-1].collect_schema()) ^ set(scans[0].collect_schema()):
            both = printable(f"{files[0]} and {file}")
            raise OddrowError(f"only one of {both} has a column {quoted(min(odd))}; read them apart")
    return ParquetSource(scans, name, options, files if paths is None else paths)


def _scan(file: Path) -> pl.LazyFrame:
    """Spark's INT96 times are moments in UTC, which Polars would read as clock times that end in 2262."""
    with file.open("rb") as stream:
        if stream.read(4) != b"PAR1":
            raise OddrowError(f"{printable(str(file))} is not Parquet, and only Parquet files can be read together")
        scan = functools.partial(pl.scan_parquet, for_polars(file), glob=False, hive_partitioning=False)
        types = scan().collect_schema()
        if not (naive := [name for name, dtype in types.items() if getattr(dtype, "time_zone", "") is None]):
            return scan()
        stream.seek(-8, os.SEEK_END)
        stream.seek(-8 - int.from_bytes(stream.read(4), "little"), os.SEEK_END)
        footer = stream.read()
    # Polars does not tell physical types. In the footer's schema, 15 06 says INT96 and 18 leads to the name.
    old = [name for name in naive if re.search(rb"(?s)\x15\x06.{2,4}\x18" + _spelled(name.encode()), footer)]
    casts = pl.ScanCastOptions(datetime_cast=["downcast", "upcast", "convert-timezone"])
    return scan(schema=dict(types) | dict.fromkeys(old, pl.Datetime("us", "UTC")), cast_options=casts)


def _spelled(name: bytes) -> bytes:
    return re.escape(bytes([len(name)]) + name) if len(name) < 128 else b".." + re.escape(name)


def _partitions(files: tuple[Path, ...], folder: Path) -> pl.DataFrame:
    """A row for each file. A column has a type only if that changes no value, so zip=00501 stays as it is."""
    parts = ([part.split("=", 1) for part in file.parent.relative_to(folder).parts if "=" in part] for file in files)
    rows = [{unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in one} for one in parts]
    columns = []
    for key in dict.fromkeys(key for row in rows for key in row):
        text = pl.Series(key, [row.get(key) for row in rows], pl.String)
        typed = (text.cast(pl.Int64, strict=False), text.str.to_date("%Y-%m-%d", strict=False), text)
        columns.append(next(cells for cells in typed if cells.cast(pl.String).equals(text)))
    return pl.DataFrame(columns)


class ParquetSource(Source):
    def __init__(self, scans: list[pl.LazyFrame], name: str, options: ReadOptions, paths: tuple[Path, ...]) -> None:
        with reading(name, "Parquet"):
            self.heights = [scan.select(pl.len()).collect().item() for scan in scans]
            self.n_rows = sum(self.heights)
            types = pl.concat([scan.clear() for scan in scans], how="diagonal_relaxed").collect_schema()
            cast = (
                (header, dtype, pl.selectors.by_name(header).as_expr().cast(dtype)) for header, dtype in types.items()
            )
            flat = list(flattened(cast))
            self.origin = Origin(name, [header for header, _ in flat], options, paths)
            columns = [cells.alias(own) for (_, cells), own in zip(flat, self.origin.columns, strict=True)]
            self.scans = [scan.select(columns) for scan in scans]
            self.origin.head = pl.concat(self.scans).head(min(HEAD_ROWS, self.n_rows)).collect()

    def row_estimate(self) -> int:
        return self.n_rows

    def frames(self) -> Iterator[pl.DataFrame]:
        return map(_quieted, self._batches())

    def _batches(self) -> Iterator[pl.DataFrame]:
        batch_rows = max(1, BATCH_BYTES * self.n_rows // max(1, self.memory_estimate()))
        with reading(self.name, "Parquet"):
            # Polars' own batches decode whole row groups, several ahead: over a gigabyte for a wide file from pandas.
            for scan, height in zip(self.scans, self.heights, strict=True):
                start = 0
                for group in self._long_groups(scan, height, MOST_READINGS * batch_rows):
                    yield from _slices(scan, range(start, group.start), batch_rows)
                    yield from _by_way_of_disk(scan, group, batch_rows)
                    start = group.stop
                yield from _slices(scan, range(start, height), batch_rows)

    def _long_groups(self, scan: pl.LazyFrame, height: int, most_rows: int) -> Iterator[range]:
        """The row groups with more rows than that. Polars tells of them only by the parts in which a column comes."""
        if height > most_rows:
            assert self.origin.head is not None
            lightest = min(self.origin.head, key=pl.Series.estimated_size).name
            start = 0
            for length in list(map(len, scan.select(pl.selectors.by_name(lightest)).collect_batches())):
                if len(group := range(start, start := start + length)) > most_rows:
                    yield group

    def read(self, keep_text: bool = False) -> Table:
        if not self.n_rows:
            raise no_rows(self.name)
        check_fits(self.name, self.memory_estimate())
        with reading(self.name, "Parquet"):
            return Table(_quieted(pl.concat(self.scans).collect()), self.origin)


def _quieted(frame: pl.DataFrame) -> pl.DataFrame:
    """NumPy warns at every step that meets a signalling NaN, so each NaN becomes the ordinary one."""
    odd = [cells for cells in frame if cells.dtype.is_float() and math.isnan(float(cells.sum()))]
    return frame.with_columns(cells.fill_nan(math.nan) for cells in odd) if odd else frame


def _slices(scan: pl.LazyFrame, rows: range, batch_rows: int) -> Iterator[pl.DataFrame]:
    for start in rows[::batch_rows]:
        yield scan.slice(start, min(batch_rows, rows.stop - start)).collect()


def _by_way_of_disk(scan: pl.LazyFrame, group: range, batch_rows: int) -> Iterator[pl.DataFrame]:
    """Decode a row group once, a few columns at a time, and put its batches together from the pieces."""
    width = len(scan.collect_schema())
    step = max(1, width * batch_rows // len(group))
    with contextlib.closing(ScratchFile("a large row group")) as scratch:

        def stored(first: int) -> list[tuple[int, int]]:
            some = scan.select(pl.nth(range(first, min(width, first + step)))).slice(group.start, len(group))
            return [
                scratch.append(piece.write_ipc(None).getbuffer()) for piece in some.collect().iter_slices(batch_rows)
            ]

        for pieces in zip(*map(stored, range(0, width, step)), strict=True):
            yield pl.DataFrame([cells for piece in pieces for cells in pl.read_ipc(io.BytesIO(scratch.read(*piece)))])
