import contextlib
import datetime
import io
import sqlite3
import traceback
import zipfile
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import adbc_driver_postgresql.dbapi
import duckdb
import polars as pl
import pytest

import oddrow
from oddrow.errors import OddrowError
from oddrow.tables.read.databases import engines, query
from oddrow.tables.read.opening import open_source, read_table
from oddrow.tables.table import ReadOptions
from tests.cli.running import run
from tests.tables import servers
from tests.tables.samples import plain_ledger

ROWS = plain_ledger()


class Database(NamedTuple):
    location: str
    folder: Path  # where its engine could write, if it were let

    def change(self, statement):
        """As its owner."""
        if self.location.endswith(".sqlite"):
            connection = sqlite3.connect(self.location, isolation_level=None)
        elif self.location.endswith(".duckdb"):
            connection = duckdb.connect(self.location, config={"autoinstall_known_extensions": False})
        else:
            connection = adbc_driver_postgresql.dbapi.connect(self.location, autocommit=True)
        with contextlib.closing(connection), contextlib.closing(connection.cursor()) as cursor:
            cursor.execute(statement)

    def read(self, query=None):
        return read_table(self.location, ReadOptions(query=query)).frame

    def filled(self):
        self.change("create table payments (n bigint, shop text, amount double precision)")
        self.change(f"insert into payments values {', '.join(map(str, ROWS.rows()))}")
        return self


@pytest.fixture(scope="module")
def postgres():
    with servers.postgres() as started:
        yield Database(*started).filled()


@pytest.fixture
def sqlite(tmp_path):
    return Database(str(tmp_path / "books #1?.sqlite"), tmp_path).filled()


@pytest.fixture
def duck(tmp_path):
    return Database(str(tmp_path / "books.duckdb"), tmp_path).filled()


@pytest.fixture(params=["sqlite", "duck", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(engines, "BATCH_CELLS", 2)
    monkeypatch.setattr(query, "HELD_BYTES", 20)


def test_the_only_table_needs_no_query_and_several_are_listed(database):
    assert database.read().equals(ROWS)
    database.change('create view "late ""ones""" as select * from payments where n >= 100')
    try:
        with pytest.raises(OddrowError, match=r"several tables.*'payments'"):
            database.read()
        with pytest.raises(OddrowError, match="no table 'payment'"):
            database.read("payment")
        assert database.read('late "ones"').equals(ROWS[100:]) and database.read("Payments").equals(ROWS)
    finally:
        database.change('drop view "late ""ones"""')


def test_a_query_is_taken_as_people_type_it(database):
    typed = "-- the largest\nwith p as (select * from payments) select n, n, ';--' as \"a b\" from p order by n desc"
    for ending in "", ";", " -- why", "; -- why\n":
        frame = database.read(typed + ending)
        assert frame.columns == ["n", "n_2", "a b"] and frame.rows() == [(n, n, ";--") for n in ROWS["n"].reverse()]
    for wrong, cause in ("select nothing_such from payments", "nothing_such"), ("select 1 where 1 = 2", "no rows"):
        with pytest.raises(OddrowError, match=cause):
            database.read(wrong)


def test_every_pass_gives_the_rows_of_one_run(database, small_batches):
    source = open_source(database.location, ReadOptions(query="select * from payments order by random()"))
    first = pl.concat(source.frames())
    assert first.equals(pl.concat(source.frames())) and first.sort("n").equals(ROWS) and not first.equals(ROWS)


def test_a_query_that_fails_late_gives_no_table(database, small_batches):
    numbers = "with recursive r(n) as (select 1 union all select n + 1 from r where n < 30)"
    with pytest.raises(OddrowError, match=r"(?i)overflow|out of range"):
        database.read(f"{numbers} select abs(-9223372036854775778 - n) from r")


def test_no_query_changes_anything(database):
    new = database.folder / "new"
    before = {path: path.read_bytes() for path in database.folder.glob("books*")}
    for statement in (
        "delete from payments",
        "delete from payments returning *",
        "with gone as (delete from payments returning *) select * from gone",
        "create table more as select 1",
        "select 1 as one into more",
        "select 1; drop table payments",
        "commit; drop table payments",
        "select 1) as one; commit; drop table payments; select * from (select 1",
        "pragma user_version = 7",
        f"attach '{new}' as other",
        f"vacuum into '{new}'",
        f"copy payments to '{new}'",
        f"export database '{new}'",
    ):
        with pytest.raises(OddrowError, match="one SELECT"):
            database.read(statement)
    assert database.read().equals(ROWS) and not new.exists()
    assert before == {path: path.read_bytes() for path in database.folder.glob("books*")}


def test_postgres_refuses_a_function_that_writes(postgres):
    postgres.change("create function wipe() returns int language sql as 'delete from payments returning 1'")
    for statement in "select wipe()", "select set_config('transaction_read_only', 'off', true), wipe()":
        with pytest.raises(OddrowError, match=r"read-only transaction|read-write mode"):
            postgres.read(statement)
    assert postgres.read().equals(ROWS)


def test_duckdb_reaches_no_other_file(duck):
    ROWS.write_csv(other := duck.folder / "other.csv")
    with pytest.raises(OddrowError, match="disabled"):
        duck.read(f"select * from read_csv('{other}')")


@pytest.mark.parametrize("batch_cells", [4, 8, 1000])
def test_sqlites_mixed_columns_read_alike_wherever_a_batch_ends(sqlite, monkeypatch, batch_cells):
    monkeypatch.setattr(engines, "BATCH_CELLS", batch_cells)
    cells = "(1, 3, null, 1), (2, 1.234, null, 2), (2.5, '1,5', null, x'ff'), ('', 'void', 9007199254740993, null)"
    frame = sqlite.read(f"values {cells}, (4, 7, 1, 5)")
    assert frame[:, 0].to_list() == [1, 2, 2.5, None, 4]
    assert frame[:, 1].to_list() == ["3", "1.2340", "1,5", "void", "7"]
    assert frame[:, 2].to_list() == [None, None, None, 2**53 + 1, 1]
    assert frame[:, 3].to_list() == ["1", "2", "ff", None, "5"]


def test_a_slip_among_sqlites_figures_flags_its_row(sqlite):
    sqlite.change("update payments set amount = '1O4.2O' where n = 250")
    assert "1O4.2O" in oddrow.scan(f"sqlite:///{sqlite.location}")["reason"][250]


UUID = "00000000-0000-4000-8000-00000000002a"
TYPES = {
    "12.50::numeric(9, 2)": Decimal("12.50"),
    f"'{UUID}'::uuid": UUID,
    "interval '1 day 90 seconds'": 86490.0,
    "date '2024-02-29'": datetime.date(2024, 2, 29),
    "timestamptz '2024-01-01 01:00:00+01'": datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC),
    "'infinity'::timestamp": None,
    "time '10:30'": datetime.time(10, 30),
    "true": True,
}


def test_duckdbs_types_arrive_as_their_values(duck):
    types = TYPES | {"(2::hugeint << 100)": 2**101, "'b'::enum('a', 'b')": "b", "[1, 2]": "[1, 2]", "{'a': 4}": 4}
    frame = duck.read(f"select {', '.join(types)}")
    assert frame.row(0) == tuple(types.values()) and pl.Datetime("us", "UTC") in frame.dtypes


def test_the_types_of_postgres_arrive_as_their_values(postgres):
    postgres.change("create domain price as numeric(9, 2)")
    types = TYPES | {
        "12.34::money": Decimal("12.34"),
        "1.5::price": Decimal("1.50"),
        "'10.0.0.0/8'::cidr": "10.0.0.0/8",
    }
    types |= {"12345678901234567890123": 12345678901234567890123, "1 / 3.0": 1 / 3, "'infinity'::numeric": float("inf")}
    assert postgres.read(f"select {', '.join(types)}").row(0) == tuple(types.values())


def test_a_numeric_keeps_the_decimals_that_come_late(postgres):
    frame = postgres.read("select case when n < 1500000 then n else 0.125 end from generate_series(1, 1500000) n")
    assert frame[0, 0] == 1 and frame[-1, 0] == Decimal("0.125")


def test_python_takes_a_query_and_keeps_it_out_of_the_model(sqlite):
    late = "select * from payments where n >= 50 and shop <> 'Jane Doe'"
    expected = oddrow.scan(ROWS[50:])
    assert oddrow.scan(sqlite.location, query=late).equals(expected)
    for detector in (
        oddrow.Detector(query=late).fit(sqlite.location),
        oddrow.Detector().fit(sqlite.location, query=late),
    ):
        assert detector.scan(ROWS[50:]).equals(expected) and detector.scan(sqlite.location, query=late).equals(expected)
        detector.save(model := io.BytesIO())
        assert b"Jane" not in model.getvalue()
    assert len(oddrow.Detector(query=late).fit(sqlite.location).anomaly_score(sqlite.location)) == 250
    ROWS.write_csv(text := sqlite.folder / "rows.csv")
    for table in ROWS, text:
        with pytest.raises(OddrowError, match="not a database"):
            oddrow.scan(table, query=late)


def test_history_has_a_query_of_its_own(sqlite, capsys):
    dated = "select shop, amount, date('2024-01-01', n || ' days') as day from payments"
    model, books = sqlite.folder / "m.oddrow", sqlite.location
    whole = run(capsys, "scan", books, "--query", dated, "--entity", "shop", "--time", "day", "--save", model, "--json")
    past = "--history", books, "--history-query", f"{dated} where n < 200"
    late = run(capsys, "score", model, books, "--query", f"{dated} where n >= 200", *past, "--json").json
    assert late["rows"] == 100 and late["top"][0]["anomaly_score"] == whole.json["top"][0]["anomaly_score"]


def test_no_password_is_printed_or_written(postgres, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    escaped = postgres.location.split(":", 2)[2].partition("@")[0]
    as_typed, as_parameter = unquote(postgres.location), postgres.location.replace(f":{escaped}", "")
    as_parameter += f"?password={escaped}"
    files = "--report", "r.html", "--workbook", "w.xlsx", "--save", "m.oddrow"
    worked = [
        run(capsys, "scan", as_typed, "--query", "payments", "--json", *files),
        run(capsys, "score", "m.oddrow", as_parameter, "--json"),
        run(capsys, "audit", postgres.location, "--report", "a.html", "--out", "a.xlsx", "--json"),
    ]
    assert [one.json["rows"] for one in worked] == [300] * 3
    wrong = [as_typed.replace("@x", "@wrong"), f"{as_parameter}%zz", f"{as_typed}?no=such", f"mysql{as_typed[10:]}"]
    failed = [run(capsys, "scan", url) for url in wrong]
    failed += [run(capsys, "score", as_typed, "m.oddrow"), run(capsys, "sweep", "a.csv", as_typed)]
    assert all(one.mistake for one in failed) and "authentication failed" in failed[0].err
    texts = [one.out + one.err for one in worked + failed] + [path.read_text() for path in tmp_path.glob("*.html")]
    for path in "w.xlsx", "a.xlsx", "m.oddrow":
        with zipfile.ZipFile(path) as archive:
            texts += [archive.read(member).decode("latin-1") for member in archive.namelist()]
    for url in wrong:
        with pytest.raises(OddrowError) as caught:
            oddrow.scan(url)
        texts += traceback.format_exception(caught.value)
    assert "analyst:***@" in Path("r.html").read_text()
    assert not [text for text in texts if "hunter2" in text or "y%z" in text]


def test_rows_that_are_still_in_sqlites_log_are_read(sqlite):
    with contextlib.closing(sqlite3.connect(sqlite.location)) as owner, Path(sqlite.location).open("rb") as file:
        owner.executescript("pragma journal_mode = wal; insert into payments values (300, 'late', 1)")
        assert sqlite.read().height == read_table(file).n_rows == 301
