import datetime
import functools
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import oddrow
from oddrow import OddrowError
from oddrow.demo_data import demo_transactions
from tests.detector.samples import ADDED

ROWS = demo_transactions(900, 30, seed=1).drop("is_fraud", "fraud_kind")
RECORDS = ROWS.to_dicts()


@functools.cache
def detector(method="auto"):
    training = demo_transactions(2000, 0).drop("is_fraud", "fraud_kind")
    return oddrow.Detector(method, entity="card_id", time="time", rate=0.05).fit(training)


@functools.cache
def expected(method="auto"):
    return detector(method).scan(ROWS).select(ADDED).to_dicts()


@pytest.mark.parametrize("method", ["auto", "forest"])
def test_in_time_order_it_equals_the_batch(method):
    service = detector(method).live(history=ROWS[:300].sample(fraction=1, shuffle=True, seed=0))
    assert list(map(service.scan_record, RECORDS[300:])) == expected(method)[300:]
    assert any("this card_id" in (row["reason"] or "") for row in expected(method)[300:])
    assert service.n_entities == ROWS["card_id"].n_unique()


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("oddrow.tables.read.csv.blocks.BLOCK_BYTES", 2**12)


def test_threads_may_share_it():
    service = detector().live()
    by_card = ROWS.with_row_index().group_by("card_id").agg("index")["index"].to_list()
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda rows: [(row, service.scan_record(RECORDS[row])) for row in rows], by_card)
        assert [result for _, result in sorted(pair for pairs in found for pair in pairs)] == expected()


def test_late_malformed_and_trial_records_leave_no_trace():
    service, found = detector().live(history=ROWS[:800]), []
    for record in RECORDS[800:]:
        for moment in (datetime.datetime(2025, 1, 1), datetime.datetime(2925, 1, 1), None, "1O:15"):
            service.scan_record(record | {"time": moment, "amount": 5000.0})
        for name in ("amount", "card_id"):
            with pytest.raises(OddrowError, match=name):
                service.scan_record({key: cell for key, cell in record.items() if key != name})
        trial = service.scan_record(record, remember=False)
        found.append(service.scan_record(record))
        assert trial == found[-1]
    assert found == expected()[800:]


def test_a_repeated_record_counts_again_as_in_a_table():
    rows = pl.concat([ROWS[:200], ROWS[199:300]])
    assert list(map(detector().live().scan_record, rows.to_dicts())) == detector().scan(rows).select(ADDED).to_dicts()


KILLED = """
import os, signal, sys, oddrow, polars as pl
service = oddrow.load(sys.argv[1]).live(state=sys.argv[2])
for record in pl.read_parquet(sys.argv[3]).to_dicts():
    service.scan_record(record)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_the_state_survives_a_kill_and_takes_no_row_twice(tmp_path):
    model, state, rows = (tmp_path / name for name in ("model", "state", "rows.parquet"))
    detector().save(model)
    ROWS[:500].write_parquet(rows)
    assert subprocess.run([sys.executable, "-c", KILLED, model, state, rows]).returncode == -signal.SIGKILL
    with detector().live(history=ROWS[400:600], state=state) as service:
        assert list(map(service.scan_record, RECORDS[600:])) == expected()[600:]
    assert b"c0001" not in state.read_bytes().lower()


@pytest.mark.parametrize("cut", [{}, {"top": 10}])
def test_a_file_is_streamed_with_history_and_carried_on(tmp_path, small_batches, cut):
    for day, rows in enumerate([ROWS[:400], ROWS[400:]]):
        rows.write_csv(path := tmp_path / f"{day}.csv")
        oddrow.run(path, model=detector(), state=tmp_path / "state", out=tmp_path / "out.parquet", **cut)
    whole = detector().scan(ROWS[400:], history=ROWS[:400], **cut)
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet").select(ADDED), whole.select(ADDED))


def test_a_file_out_of_order_is_refused_and_changes_nothing(tmp_path, small_batches):
    pl.concat([ROWS[300:], ROWS[:300]]).write_csv(tmp_path / "mixed.csv")
    with pytest.raises(OddrowError, match="time order"):
        oddrow.run(tmp_path / "mixed.csv", model=detector(), state=tmp_path / "state", out=tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()
    assert detector().live(state=tmp_path / "state").n_entities == 0


def test_another_model_or_file_is_refused_and_left_alone(tmp_path):
    oddrow.Detector(entity="card_id", time="time").fit(ROWS).live(state=tmp_path / "other").close()
    ROWS.write_csv(tmp_path / "table")
    sqlite3.connect(tmp_path / "books").execute("create table entity (name)")
    for name, words in ("other", "another model"), ("table", "not a database"), ("books", "other database"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(OddrowError, match=words):
            detector().live(state=tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(OddrowError, match="--entity"):
        oddrow.Detector().fit(ROWS).live()


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 40), st.floats() | st.integers(-3, 9).map(float), st.integers(0, 9))
def test_a_damaged_state_is_refused_or_used_without_a_crash(place, number, cut):
    service = detector().live(history=ROWS[:200])
    database = service._memory._database
    for key, state in database.execute("select * from entity").fetchall():
        at = 8 * place % (len(state) - 7) // 8 * 8
        forged = (state[:at] + np.float64(number).tobytes() + state[at + 8 :])[: len(state) - cut % 3 * 2]
        database.execute("update entity set state = ? where key = ?", (forged, key))
    try:
        assert service.scan_record(RECORDS[200])["anomaly_p"] > 0
    except OddrowError as error:
        assert "damaged" in str(error)
