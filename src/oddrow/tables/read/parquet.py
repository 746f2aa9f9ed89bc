"""One Parquet file, or several with the same columns."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.limits import check_fits
from oddrow.tables.read.source import Source, no_rows, reading
from oddrow.tables.scratch import ScratchFile
from oddrow.tables.table import HEAD_ROWS, Origin, ReadOptions, Table
from oddrow.text.escaping import quoted

BATCH_BYTES = 48 * 2**20
MOST_READINGS = 8  # Polars reads a whole row group from disk for each slice of it, though it decodes only the slice


class ParquetSource(Source):
    def __init__(
        self, files: list[Path], name: str, options: ReadOptions, paths: tuple[Path, ...], folder: Path | None
    ):
        """Below a ``folder``, names such as year=2024 give columns, as Spark and Hive mean them."""
        scans, self.heights = [], []
        for file in files:
            with reading(name if len(files) == 1 else str(file), "Parquet"):
                partitioned = folder is not None and "=" in str(file.parent.relative_to(folder))
                scans.append(pl.scan_parquet(file, glob=False, hive_partitioning=partitioned))
                if odd := set(scans[-1].collect_schema()) ^ set(scans[0].collect_schema()):
                    raise OddrowError(
                        f"only one of {files[0]} and {file} has a column {quoted(min(odd))}; read them apart"
                    )
                self.heights.append(scans[-1].select(pl.len()).collect().item())
        self.n_rows = sum(self.heights)
        with reading(name, "Parquet"):
            types = pl.concat([scan.clear() for scan in scans], how="diagonal_relaxed").collect_schema()
            self.origin = Origin(name, types.names(), options, paths)
            wanted = zip(types.items(), self.origin.columns, strict=True)
            columns = [pl.selectors.by_name(header).cast(dtype).alias(own) for (header, dtype), own in wanted]
            self.scans = [scan.select(columns) for scan in scans]
            self.origin.head = pl.concat(self.scans).head(min(HEAD_ROWS, self.n_rows)).collect()

    def row_estimate(self) -> int:
        return self.n_rows

    def frames(self) -> Iterator[pl.DataFrame]:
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
            return Table(pl.concat(self.scans).collect(), self.origin)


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
