"""Each entity's state between calls, in SQLite: in memory, or in a file that outlives the process."""

import contextlib
import hashlib
import math
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from oddrow.columns.history.plan import HistoryPlan
from oddrow.columns.history.states import (
    FIRST_PAIR,
    LAST_TIME,
    N_ROWS,
    States,
    advance,
    advance_entities,
    state_width,
)
from oddrow.columns.history.timeline import timeline
from oddrow.errors import OddrowError

_FORMAT = 1
_APPLICATION = int.from_bytes(b"oddr")  # SQLite's header has a place that says whose file it is
_READ = "select state from entity where key = ?"
_WRITE = "insert or replace into entity values (?, ?)"
_WAIT_SECONDS = 30  # for another process that is writing


class Memory:
    """Several threads or processes may share one. A call changes it wholly or not at all.

    ``owner`` tells the model from others, whose category codes and measures would give the states another meaning.
    """

    def __init__(self, plan: HistoryPlan, owner: bytes, path: str | os.PathLike[str] | None = None) -> None:
        self._plan, self._owner, self._name = plan, owner, f"the state {path}" if path else "the state"
        self._width, self._lock = state_width(plan), threading.RLock()
        self._is_shared = path is not None
        self._fresh = bytes(8 * self._width)
        self._lengths = [FIRST_PAIR + 2 * index + 1 for index in plan.listed]
        self._row, self._bounds = np.zeros(1, np.int64), np.array([0, 1])
        with self._explaining():
            place = ":memory:" if path is None else Path(path).expanduser().absolute()
            self._database = sqlite3.connect(place, _WAIT_SECONDS, isolation_level=None, check_same_thread=False)
            try:
                self._claim()
            except BaseException:
                self.close()
                raise

    def __len__(self) -> int:
        with self._lock, self._explaining():
            return int(self._database.execute("select count(*) from entity").fetchone()[0])

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep what is remembered in this block only if it ends without an exception."""
        with self._lock, self._explaining():
            if self._database.in_transaction:
                yield
                return
            with self._database:
                self._database.execute("begin immediate")
                yield

    def record(self, entity: str | None, time: float, values: np.ndarray, remember: bool = True) -> np.ndarray:
        """The plan's columns for the one row of ``values``."""
        derived = np.full((1, len(self._plan.measures)), np.nan)
        if entity is None or not math.isfinite(time):
            return derived
        key, database, zero = self._key(entity), self._database, self._row
        # One write is whole by itself, so only a file, which another process may be writing, needs a transaction.
        with self.transaction() if self._is_shared else self._lock:
            sums, old = self._unpacked(database.execute(_READ, (key,)).fetchone())
            lists, ends = np.empty(len(old) + self._plan.n_lists, np.int32), np.empty(1, np.int64)
            line, before = (zero, self._bounds, np.array([time])), (sums[None], old, zero, zero)
            advance_entities(values, *line, *self._plan.arguments, *before, lists, zero, ends, 0, 1, derived)
            if remember:
                database.execute(_WRITE, (key, sums.tobytes() + lists[: ends[0]].tobytes()))
        return derived

    def table(
        self,
        names: Sequence[str],
        entities: np.ndarray,
        times: np.ndarray,
        values: np.ndarray,
        only_newer: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The plan's columns for each row, and the rows that came late. ``entities`` are places among ``names``.

        With ``only_newer``, rows up to an entity's latest are passed over, since its state may have had them.
        """
        keys = list(map(self._key, names))
        with self.transaction():
            found = [self._unpacked(self._database.execute(_READ, (key,)).fetchone()) for key in keys]
            sums = np.array([own for own, _ in found]).reshape(-1, self._width)
            lengths = np.array([len(own) for _, own in found], np.int64)
            lists = np.concatenate([np.zeros(0, np.int32), *(own for _, own in found)])
            latest = np.append(np.where(sums[:, N_ROWS], sums[:, LAST_TIME], -np.inf), -np.inf)[entities]
            line = timeline(np.where(times > latest, entities, -1) if only_newer else entities, times, len(keys))
            before = States(sums, lists, np.cumsum(lengths) - lengths, np.cumsum(lengths))
            derived, after = advance(self._plan, values, line, before)
            runs = zip(keys, after.sums, after.starts.tolist(), after.ends.tolist(), strict=True)
            packed = ((key, own.tobytes() + after.lists[start:end].tobytes()) for key, own, start, end in runs)
            self._database.executemany(_WRITE, packed)
        return derived, np.flatnonzero(times < latest)

    def _key(self, entity: str) -> bytes:
        """An entity may be a card number, so only its hash is kept."""
        return hashlib.blake2b(entity.encode(errors="surrogatepass"), digest_size=12, key=self._owner).digest()

    def _unpacked(self, row: tuple[bytes] | None) -> tuple[np.ndarray, np.ndarray]:
        """A state's sums and lists, checked so that the kernel stays within them."""
        with contextlib.suppress(TypeError, ValueError):
            state = bytearray(memoryview(row[0]) if row else self._fresh)
            sums, lists = (
                np.frombuffer(state, np.float64, self._width),
                np.frombuffer(state, np.int32, -1, 8 * self._width),
            )
            lengths = [sums.item(place) for place in self._lengths]
            if sum(lengths) == len(lists) and min(lengths, default=0) >= 0:
                return sums, lists
        raise OddrowError(f"{self._name} is damaged; delete it, and fill a new one from the earlier rows")

    def _claim(self) -> None:
        """Set up an empty database, or make sure that this one holds the states of this model."""
        execute = self._database.execute
        with self.transaction():
            if not execute("select count(*) from sqlite_master").fetchone()[0]:
                execute(f"pragma application_id = {_APPLICATION}")
                execute("create table entity (key blob primary key, state blob not null) without rowid")
                execute("create table owner (format, model)")
                execute("insert into owner values (?, ?)", (_FORMAT, self._owner))
            if execute("pragma application_id").fetchone()[0] != _APPLICATION:
                raise OddrowError(f"{self._name} is some other database; name a new file")
            if execute("select * from owner").fetchall() != [(_FORMAT, self._owner)]:
                raise OddrowError(f"{self._name} belongs to another model; name a new file, and give the earlier rows")
        # A commit then outlives the process without waiting for the disk. A power cut may cost the last few.
        execute("pragma journal_mode = wal")
        execute("pragma synchronous = normal")

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise OddrowError(f"cannot use {self._name}: {error}") from error
