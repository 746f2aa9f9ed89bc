"""A file that can be read whole, in batches, or as a sample."""

import abc
import contextlib
import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.runtime import progress
from oddrow.tables.sizes import check_fits
from oddrow.tables.table import HEAD_ROWS, Origin, Rows, Table
from oddrow.text.escaping import printable, quoted


class Part(NamedTuple):
    """Some rows of a file, as the arguments of a ``Table``."""

    frame: pl.DataFrame
    lines: bytes | None = None
    reread: Callable[[Rows | None], pl.DataFrame] | None = None
    locate: Callable[[], np.ndarray] | None = None


class Source(abc.ABC):
    """Opening one reads only its start. A new kind sets ``origin``, with its ``head``, and gives the two methods."""

    origin: Origin
    table_type = Table

    @property
    def name(self) -> str:
        return self.origin.name

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.origin.paths

    @abc.abstractmethod
    def frames(self) -> Iterator[pl.DataFrame]:
        """The file's cells as they came, in parts of bounded size."""

    def parts(self, numbers: Collection[str] = ()) -> Iterator[Part]:
        """The same parts, in which the columns named in ``numbers`` may come already parsed."""
        return map(Part, self.frames())

    @abc.abstractmethod
    def row_estimate(self) -> int:
        """About how many rows the file has."""

    def memory_estimate(self) -> int:
        """About how many bytes the whole table and its values take in memory, going by its first rows."""
        head = self.origin.head
        assert head is not None
        return int(self.row_estimate() * _memory(head) / max(1, head.height))

    def read(self, keep_text: bool = False) -> Table:
        """The whole table."""
        check_fits(self.name, self.memory_estimate())
        parts, size = [], 0
        for part in self._filled_parts():
            parts.append(part._replace(lines=None))
            check_fits(self.name, size := size + _memory(part.frame))
        locate = parts[0].locate and (lambda: np.concatenate([part.locate() for part in parts if part.locate]))
        return self.table_type(pl.concat(part.frame for part in parts), self.origin, locate=locate)

    def batches(self, numbers: Collection[str] = ()) -> Iterator[Table]:
        """The table in parts of bounded size. The listener hears of the progress."""
        done, total = 0, self.row_estimate()
        parts = self._filled_parts(numbers)
        ahead = list(itertools.islice(parts, 2))
        whole = self.frames if len(ahead) > 1 else None
        for part in itertools.chain((ahead.pop(0) for _ in range(len(ahead))), parts):
            rows = range(done, done := done + part.frame.height)
            yield self.table_type(origin=self.origin, row_numbers=rows, whole=whole, **part._asdict())
            progress.listener().advance(f"Reading {self.name}", done, max(total, done + 1))
        progress.listener().advance(f"Reading {self.name}", done, done)

    def _filled_parts(self, numbers: Collection[str] = ()) -> Iterator[Part]:
        any_rows = False
        for part in self.parts(numbers):
            if part.frame.height:
                any_rows = True
                yield part
        if not any_rows:
            raise no_rows(self.name)


class LoadedSource(Source):
    """A file that can only be read whole."""

    def __init__(self, part: Part, origin: Origin) -> None:
        self.part, self.origin = part, origin
        origin.head = part.frame.head(HEAD_ROWS)

    def frames(self) -> Iterator[pl.DataFrame]:
        yield self.part.frame

    def parts(self, numbers: Collection[str] = ()) -> Iterator[Part]:
        yield self.part

    def row_estimate(self) -> int:
        return self.part.frame.height


def for_polars(path: Path) -> Path | bytes:
    """Polars opens only names that are Unicode, which one saved in Latin-1 is not."""
    return path.read_bytes() if re.search("[\ud800-\udfff]", str(path)) else path


def flattened(columns: Iterable[tuple[str, Any, Any]]) -> Iterator[tuple[str, Any]]:
    """From each column's name, type and series or expression: names and columns, with structs as outer.inner."""
    for name, dtype, cells in columns:
        if dtype == pl.Struct:
            fields = enumerate(dtype.fields)
            yield from flattened((f"{name}.{field.name}", field.dtype, cells.struct[at]) for at, field in fields)
        else:
            yield name, cells


def compact(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy whose text no longer points into the batch that it came from, which would keep that alive."""
    return frame.with_columns(pl.col(pl.String) + "")


def quieted(frame: pl.DataFrame) -> pl.DataFrame:
    """NumPy warns at every step that meets a signalling NaN, so each NaN becomes the ordinary one."""
    odd = [cells for cells in frame if cells.dtype.is_float() and math.isnan(float(cells.sum()))]
    return frame.with_columns(cells.fill_nan(math.nan) for cells in odd) if odd else frame


def announce(origin: Origin, notes: list[str]) -> None:
    """Tell the listener what was left out or assumed, unless an earlier pass over the file has."""
    if origin.notes is None:
        origin.notes = notes
        for note in notes:
            progress.listener().note(f"{origin.name}: {note}")


def no_rows(name: str) -> OddrowError:
    return OddrowError(f"{name} has a header but no rows; export it again with its data")


@contextlib.contextmanager
def reading(name: str, kind: str, *errors: type[BaseException]) -> Iterator[None]:
    """Turn a library's complaint about a file into one line that names the file."""
    errors += (OSError, EOFError, pl.exceptions.PolarsError, pl.exceptions.PanicException)
    try:
        yield
    except errors as error:
        if isinstance(error, OddrowError):
            raise
        if zone := re.search(r"unable to parse time zone: '([^']*)'", str(error)):
            raise OddrowError(
                f"{name} has times in the zone {quoted(zone[1])}, which Polars cannot read; save them in a named zone, "
                "such as Asia/Kolkata, or as text"
            ) from error
        cause = printable(getattr(error, "strerror", None) or str(error).partition("\n")[0], 200)
        raise OddrowError(f"cannot read {name} as {kind}: {cause}; check that it is whole, or save it again") from error


def _memory(frame: pl.DataFrame) -> int:
    """Polars counts a text's letters but not the 16 bytes that point to them. Each cell will also get a value."""
    return int(frame.estimated_size()) + frame.height * (16 * frame.dtypes.count(pl.String()) + 8 * frame.width)
