"""Runs a query once and keeps its rows, since a second run may give others, or the same in another order."""

import contextlib
import io
import re
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from oddrow.errors import OddrowError
from oddrow.runtime import progress
from oddrow.tables.read.databases.engines import DuckDB, Engine, PostgreSQL, Result, SQLite
from oddrow.tables.read.joined import as_types, common_types
from oddrow.tables.read.source import Source, flattened, quieted
from oddrow.tables.scratch import ScratchFile
from oddrow.tables.table import HEAD_ROWS, Origin, ReadOptions
from oddrow.text.credentials import scrubbed
from oddrow.text.escaping import printable, quoted

HELD_BYTES = 64 * 2**20  # rows beyond these wait on disk
_CLOSING_SEMICOLON = re.compile(r";(?:[\s;]|--[^'\"\n]*+)*+$")
_LISTED_TABLES = 12


def engine_of(start: bytes) -> type[Engine] | None:
    """Going by the first bytes of a file or a URL."""
    if re.match(rb"(?i)postgres(ql)?(\+\w+)?://", start):
        return PostgreSQL
    return (
        SQLite if start.startswith(b"SQLite format 3\0") else DuckDB if re.match(rb"(?s).{8}DUCK..\0", start) else None
    )


def open_database(
    kind: type[Engine], location: str, name: str, options: ReadOptions, paths: tuple[Path, ...]
) -> Source:
    engine, advice = kind(), "check that it is a database that you can open"
    errors: tuple[type[Exception], ...] = (*engine.errors, OSError, pl.exceptions.PolarsError)
    try:
        with contextlib.ExitStack() as stack:
            engine.connect(location, stack)
            tables = [table for batch in engine.run(engine.tables_query)[1] for table in zip(*batch, strict=True)]
            advice = "the query must be one SELECT statement, and runs read-only"
            return QuerySource(engine.run(_statement(options.query, tables, name)), name, options, paths)
    except errors as error:
        if str(error) == "interrupted":
            raise KeyboardInterrupt from None
        cause = re.sub(r"^.*?(?:ERROR: +|Failed to connect: )|\[libpq\] ", "", str(error).partition("\n")[0])
        # Not chained, since a traceback would show the driver's own words.
        raise OddrowError(f"cannot read {name}: {printable(scrubbed(cause, location), 300)}; {advice}") from None


def _statement(query: str | None, tables: list[tuple[str, str]], name: str) -> str:
    """The user's query, or one for the table that it names, or for the only table."""
    query = query and _CLOSING_SEMICOLON.sub("", query).strip()
    named = [one for one in tables if query is None or query.lower() in (one[1].lower(), ".".join(one).lower())]
    if len(named) == 1:
        return "select * from " + ".".join('"' + part.replace('"', '""') + '"' for part in named[0])
    if query and not named and not re.fullmatch(r"[\w.]+", query):
        return query
    if not tables:
        raise OddrowError(f"{name} has no tables; check that it is the right database")
    shown = [table if schema in ("main", "public") else f"{schema}.{table}" for schema, table in named or tables]
    listed = ", ".join(map(quoted, shown[:_LISTED_TABLES])) + ", ..." * (len(shown) > _LISTED_TABLES)
    cause = "several tables" if named else f"no table {quoted(query)}"
    raise OddrowError(f"{name} has {cause}; give --query a SELECT statement, or one of {listed}")


class QuerySource(Source):
    def __init__(self, result: Result, name: str, options: ReadOptions, paths: tuple[Path, ...]) -> None:
        self._batches: list[pl.DataFrame | tuple[int, int]] = []
        self._scratch, self._lock = ScratchFile("the query's rows"), threading.Lock()
        weakref.finalize(self, self._scratch.close)
        (headers, batches), self._n_rows, n_bytes, types = result, 0, 0.0, list[list[pl.DataType]]()
        for columns in batches:
            flat = list(flattened(zip(headers, (cells.dtype for cells in columns), columns, strict=True)))
            if not types:
                self.origin = Origin(name, [header for header, _ in flat], options, paths)
            frame = quieted(pl.DataFrame(dict(zip(self.origin.columns, (cells for _, cells in flat), strict=True))))
            types.append(frame.dtypes)
            is_held = (n_bytes := n_bytes + frame.estimated_size()) < HELD_BYTES
            stored = frame if is_held else self._scratch.append(frame.write_ipc(None, compression="lz4").getbuffer())
            self._batches.append(stored)
            self._n_rows += frame.height
            progress.listener().advance(f"Querying {name}", self._n_rows, None)
        progress.listener().advance(f"Querying {name}", self._n_rows, self._n_rows)
        if not self._n_rows:
            raise OddrowError(f"{name} gave no rows; check the query, or that the table is filled")
        self._types = common_types(types)
        self.origin.head = next(self.frames()).head(HEAD_ROWS)

    def row_estimate(self) -> int:
        return self._n_rows

    def frames(self) -> Iterator[pl.DataFrame]:
        for batch in self._batches:
            if isinstance(batch, tuple):
                with self._lock:  # one pass may look ahead while another reads in the background
                    batch = pl.read_ipc(io.BytesIO(self._scratch.read(*batch)))
            yield as_types(batch, self._types)
