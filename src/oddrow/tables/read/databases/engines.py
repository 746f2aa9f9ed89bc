"""SQLite, DuckDB and PostgreSQL, each opened so that no query can change anything."""

import abc
import contextlib
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_to_bytes

import polars as pl

from oddrow.errors import OddrowError, import_extra
from oddrow.tables.read.joined import as_type
from oddrow.text.credentials import PASSWORD

BATCH_CELLS = 2**19
Result = tuple[list[str], Iterator[list[pl.Series]]]  # the headers, which may repeat, and each batch's columns
_MOST_DECIMALS = 18  # more come from a division, and are no amount
# What to select for a type, by its name. Any other is selected as text, since Arrow would give its bytes or refuse it.
_FORMS = {
    r"boolean|u?(tiny|small|big)int|u?integer|real|float|double( precision)?": "{}",
    r"bytea|blob|time( without time zone)?|decimal\([\d,]+\)|struct\(.*\)": "{}",
    r"date|timestamp[\w ]*": "case when isfinite({0}) then {0} end",
    "interval": "extract(epoch from {})::float8",
    "money": "{}::numeric::text",
}


class Engine(abc.ABC):
    """Making one imports its driver. What it opens is closed with the ``stack``."""

    errors: tuple[type[Exception], ...]
    tables_query = (
        "select table_schema, table_name from information_schema.tables "
        "where table_schema not in ('information_schema', 'pg_catalog') order by 1, 2"
    )

    @abc.abstractmethod
    def connect(self, location: str, stack: contextlib.ExitStack) -> None: ...

    @abc.abstractmethod
    def run(self, query: str) -> Result: ...


class SQLite(Engine):
    """Through the standard library: ADBC types a column by its first rows, and fails on a later word among figures."""

    tables_query = "select 'main', name from sqlite_master where type in ('table', 'view') and name not glob 'sqlite_*'"

    def __init__(self) -> None:
        import sqlite3

        self._driver, self.errors = sqlite3, (sqlite3.Error,)

    def connect(self, location: str, stack: contextlib.ExitStack) -> None:
        self._connection = self._driver.connect(f"{Path(location).as_uri()}?mode=ro", uri=True)
        stack.callback(self._connection.close)
        self._connection.setlimit(self._driver.SQLITE_LIMIT_ATTACHED, 0)  # which stops VACUUM INTO too
        self._connection.set_progress_handler(lambda: None, 10**6)  # lets Python hear Ctrl-C

    def run(self, query: str) -> Result:
        self._connection.execute(f"explain select * from (\n{query}\n)")  # only a SELECT compiles there
        cursor = self._connection.execute(query)
        headers = [column[0] for column in cursor.description]
        batches = iter(lambda: cursor.fetchmany(max(1, BATCH_CELLS // len(headers))), [])
        return headers, (list(map(_sqlite_column, zip(*rows, strict=True))) for rows in batches)


def _sqlite_column(cells: Sequence[Any]) -> pl.Series:
    """Any cell may have any type. A column of several is text, which is parsed cell by cell."""
    kinds: set[Any] = set(map(type, cells)) - {type(None)}
    if str in kinds and "" in cells:
        cells = [None if cell == "" else cell for cell in cells]  # as SQLite imports the gaps of a CSV file
        kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) <= 1 or kinds == {int, float}:
        return pl.Series(cells, dtype=pl.Float64 if float in kinds else next(iter(kinds), None))
    apart = (pl.Series([cell if type(cell) is kind else None for cell in cells], dtype=kind) for kind in kinds)
    return pl.select(pl.coalesce(as_type(one, pl.String()) for one in apart)).to_series()


class DuckDB(Engine):
    def __init__(self) -> None:
        self._driver, arrow = import_extra("duckdb", "duckdb"), import_extra("pyarrow", "duckdb")
        self.errors = self._driver.Error, arrow.ArrowException

    def connect(self, location: str, stack: contextlib.ExitStack) -> None:
        spill = stack.enter_context(tempfile.TemporaryDirectory(prefix="oddrow-"))
        settings = {"temp_directory": spill, "threads": pl.thread_pool_size(), "autoinstall_known_extensions": False}
        self._connection = stack.enter_context(self._driver.connect(location, read_only=True, config=settings))
        # A read-only database alone would still let a query reach other files.
        self._connection.execute("set enable_progress_bar = false; set enable_external_access = false")

    def run(self, query: str) -> Result:
        if [one.type for one in self._connection.extract_statements(query)] != [self._driver.StatementType.SELECT]:
            raise OddrowError("the query must be one SELECT statement")
        rows = self._connection.sql(query)
        types = [str(dtype).lower() for dtype in rows.types]
        chosen = rows.project(_selection([f"#{place + 1}" for place in range(len(types))], types))
        return rows.columns, _columns(chosen.to_arrow_reader(max(1, BATCH_CELLS // len(types))), types)


class PostgreSQL(Engine):
    def __init__(self) -> None:
        self._driver = import_extra("adbc_driver_postgresql.dbapi", "postgres")
        self.errors = self._driver.Error, import_extra("pyarrow", "postgres").ArrowException

    def connect(self, location: str, stack: contextlib.ExitStack) -> None:
        # Unescaped, the end of a password with an @ would be looked up as a host, and quoted in the error.
        url = PASSWORD.sub(lambda found: found[1] + quote(unquote_to_bytes(found[2]), safe=""), location, count=1)
        connection = stack.enter_context(self._driver.connect(f"postgresql://{url.partition('://')[2]}"))
        self._cursor = stack.enter_context(connection.cursor())
        self._cursor.execute("set transaction read only")  # and it is never committed

    def run(self, query: str) -> Result:
        # Only a SELECT can be a subquery. A read-only transaction alone would allow COPY TO, or a COMMIT and a write.
        inner = f"(\n{query}\n) as result"
        headers = self._cursor.adbc_execute_schema(f"select * from {inner}").names
        names = [f"c{place}" for place in range(len(headers))]
        inner += f"({', '.join(names)})"
        kinds = ", ".join(f"pg_typeof(coalesce({name}, null))::text" for name in names)  # coalesce sees through domains
        self._cursor.execute(f"select {kinds} from (select) one left join (select * from {inner} limit 0) nil on true")
        types = self._cursor.fetchall()[0]
        self._cursor.execute(f"select {_selection(names, types)} from {inner}")
        return headers, _columns(self._cursor.fetch_record_batch(), types)


def _selection(names: list[str], types: Sequence[str]) -> str:
    forms = (next((_FORMS[kind] for kind in _FORMS if re.fullmatch(kind, own)), "{}::text") for own in types)
    return ", ".join(f"{form.format(name)} as c{at}" for at, (form, name) in enumerate(zip(forms, names, strict=True)))


def _columns(batches: Any, types: Sequence[str]) -> Iterator[list[pl.Series]]:
    for batch in batches:
        in_utc = pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC")  # DuckDB gives this machine's zone
        pairs = zip(pl.DataFrame(batch).with_columns(in_utc), types, strict=True)
        yield [_figures(cells) if own in ("numeric", "money", "hugeint", "uhugeint") else cells for cells, own in pairs]


def _figures(text: pl.Series) -> pl.Series:
    """Exact where they can be, since a NUMERIC may be an account number of twenty digits."""
    decimals: Any = text.str.extract(r"\.([0-9]+)").str.len_bytes().max() or 0
    exact = text.cast(pl.Decimal(38, min(decimals, _MOST_DECIMALS)), strict=False)
    return exact if decimals <= _MOST_DECIMALS and exact.count() == text.count() else text.cast(pl.Float64)
