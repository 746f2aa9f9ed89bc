"""The verdicts and notes on disk: a SQLite log that is only ever added to.

An *action* is one key press. It gives one verdict, or one note, to one or more *subjects*: rows or cases, described by
their content. Undoing an action flags it, so what it replaced holds again.
"""

import contextlib
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from oddrow.errors import OddrowError

_APPLICATION, _FORMAT = int.from_bytes(b"oddr"), 1
_TABLES = (
    """CREATE TABLE actions (
        id INTEGER PRIMARY KEY, made TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, noun TEXT NOT NULL,
        field TEXT NOT NULL, value TEXT NOT NULL, is_undone INTEGER NOT NULL DEFAULT 0)""",
    "CREATE TABLE subjects (action INTEGER NOT NULL REFERENCES actions, content TEXT NOT NULL)",
    "CREATE INDEX subjects_by_action ON subjects (action)",
)
_ADVICE = "name another place with --verdicts FILE"


class Action(NamedTuple):
    id: int
    field: str  # "verdict" or "note"
    value: str  # empty to take one away
    subjects: Sequence[str]


def check_place(path: Path) -> None:
    if not (folder := path.resolve().parent).is_dir():
        raise OddrowError(f"cannot keep the verdicts in {path}: there is no folder {path.parent}; {_ADVICE}")
    if not os.access(folder, os.W_OK):  # SQLite writes its journal there
        raise OddrowError(f"cannot keep the verdicts in {path}: its folder cannot be written; {_ADVICE}")


class Store:
    """Any number of threads and processes may share the file. A method that writes returns once the disk has it."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.RLock()
        check_place(path)
        try:
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            # Not WAL, which fails on network drives and leaves the latest verdicts out of a copied file.
            self._connection.execute("PRAGMA synchronous = EXTRA")
            self._connection.execute("PRAGMA fullfsync = ON")
            self._prepare()
        except sqlite3.Error as error:
            raise OddrowError(f"cannot keep the verdicts in {path}: {error}; {_ADVICE}") from error

    def _prepare(self) -> None:
        with self._connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            if not self._one("SELECT count(*) FROM sqlite_master"):
                for statement in *_TABLES, f"PRAGMA application_id = {_APPLICATION}":
                    connection.execute(statement)
            if self._one("PRAGMA application_id") != _APPLICATION:
                raise OddrowError(f"{self.path} is a database of something other than verdicts; {_ADVICE}")
            if self._one("PRAGMA user_version") > _FORMAT:
                raise OddrowError(f"{self.path} was written by a newer oddrow; upgrade, or {_ADVICE}")
            connection.execute(f"PRAGMA user_version = {_FORMAT}")  # a write, so a read-only file is refused now

    def add(self, noun: str, field: str, value: str, subjects: Sequence[str]) -> Action:
        with self._transaction() as connection:
            added = "INSERT INTO actions (noun, field, value) VALUES (?, ?, ?)"
            action = connection.execute(added, (noun, field, value)).lastrowid or 0
            connection.executemany("INSERT INTO subjects VALUES (?, ?)", ((action, one) for one in subjects))
        return Action(action, field, value, subjects)

    def undo(self, action: int) -> None:
        with self._transaction() as connection:
            connection.execute("UPDATE actions SET is_undone = 1 WHERE id = ?", (action,))

    def actions(self, noun: str) -> list[Action]:
        """Those that stand, oldest first."""
        query = """SELECT id, field, value, content FROM actions JOIN subjects ON action = id
            WHERE noun = ? AND NOT is_undone ORDER BY id"""
        found: dict[tuple[int, str, str], list[str]] = {}
        with self._explaining():
            for action, field, value, content in self._connection.execute(query, (noun,)):
                found.setdefault((action, field, value), []).append(content)
        return [Action(*head, subjects) for head, subjects in found.items()]

    def others_version(self) -> int:
        """A number that changes whenever another process has written."""
        with self._explaining():
            return self._one("PRAGMA data_version")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _one(self, query: str) -> int:
        return self._connection.execute(query).fetchone()[0]

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._explaining(), self._connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise OddrowError(f"cannot use {self.path}: {error}") from error
