"""One Parquet file, several with the same columns, or a Delta table."""

import contextlib
import functools
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from oddrow.errors import import_extra
from oddrow.tables.read.folders import File, partition_columns
from oddrow.tables.read.joined import unlike
from oddrow.tables.read.source import Source, flattened, for_polars, no_rows, quieted, reading
from oddrow.tables.scratch import ScratchFile
from oddrow.tables.sizes import check_fits
from oddrow.tables.table import HEAD_ROWS, Origin, ReadOptions, Table

BATCH_BYTES = 48 * 2**20
MOST_READINGS = 8  # Polars reads a whole row group from disk for each slice of it, though it decodes only the slice


def open_delta(location: str, name: str, options: ReadOptions, paths: tuple[Path, ...]) -> Source:
    delta = import_extra("deltalake", "delta")
    with reading(name, "a Delta table", delta.exceptions.DeltaError):
        table = delta.DeltaTable(location, storage_options={"allow_http": "true"} if "://" in location else None)
        return ParquetSource([pl.scan_delta(table)], name, options, paths)


def open_parquet(files: list[File], name: str, options: ReadOptions, paths: tuple[Path, ...]) -> Source:
    scans, partitions = [], partition_columns(files)
    for place, file in enumerate(files):
        with reading(file.name, "Parquet"):
            scan = _scan(file.path)
            names = scan.collect_schema()
        added = (pl.lit(one[place], one.dtype).alias(one.name) for one in partitions if one.name not in names)
        scans.append(scan.with_columns(added))
        if odd := set(scans[-1].collect_schema()) ^ set(scans[0].collect_schema()):
            raise unlike(files[0].name, file.name, min(odd))
    return ParquetSource(scans, name, options, paths)


def _scan(file: Path) -> pl.LazyFrame:
    """Spark's INT96 times are moments in UTC, which Polars would read as clock times that end in 2262."""
    with file.open("rb") as stream:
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
        return map(quieted, self._batches())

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
            return Table(quieted(pl.concat(self.scans).collect()), self.origin)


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
