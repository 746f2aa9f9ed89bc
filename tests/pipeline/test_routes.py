"""The same table gives the same roles and results by every route, and in any order. Spark's tests add that route."""

import contextlib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import oddrow
from oddrow.columns import population
from oddrow.pipeline import datasets, ranks, row_blocks
from tests.detector.samples import ADDED

KINDS = ("time", "vendor", "sparse", "flag", "dirty", "sum")


@contextlib.contextmanager
def small_limits(streamed=False):
    """A table of some thousands of rows is then sampled, batched and binned as one of millions is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(population, "_MOST_ROWS", 1100)
        patch.setattr("oddrow.methods.classic.fit._FOREST_ROWS", 1100)
        patch.setattr(ranks, "EXACT_SCORES", 100)
        patch.setattr(row_blocks, "_HASHES_AT_ONCE", 1000)
        if streamed:
            patch.setattr("oddrow.tables.read.csv.blocks.BLOCK_BYTES", 2**14)
            patch.setattr("oddrow.tables.read.parquet.BATCH_BYTES", 2**16)
            patch.setattr(datasets, "LOADED_BYTES", 0)
        yield


def ledger(n_rows, kinds, seed):
    """Synthetic rows with what a sample tends to miss: rare categories, rare gaps, copies, and a few bad cells."""
    random = np.random.default_rng(seed)
    amount = random.lognormal(3, 0.5, n_rows).round(2)
    columns = {
        "time": np.datetime64("2024-01-13", "us") + random.integers(0, 90 * 86400, n_rows).astype("timedelta64[s]"),
        "vendor": 10_000 + random.zipf(1.5, n_rows) % 400,
        "sparse": pl.Series(np.where(random.random(n_rows) < 0.002, np.nan, random.random(n_rows) < 0.03) * 7.5),
        "flag": random.random(n_rows) < 0.3,
        "dirty": [f"{cell:.2f}" for cell in random.normal(80, 9, n_rows - 3)] + ["1O4.20", "inf", "pending"],
        "sum": (amount * 1.2).round(2),
    }
    shop = random.choice(["bakery", "garage", "market", "rare"], n_rows, p=[0.5, 0.3, 0.199, 0.001])
    frame = pl.DataFrame({"shop": shop, "amount": amount, **{kind: columns[kind] for kind in kinds}}).fill_nan(None)
    frame = pl.concat([frame, frame[[0] * (n_rows // 5)]])
    return frame.with_columns(id=pl.format("T{}", pl.int_range(100_000, 100_000 + len(frame))))


def results(table, streamed, **options):
    with small_limits(streamed):
        found = oddrow.run(table, out="out.parquet", **options)
    return found.detector.roles_, found.detector.rules_, pl.read_parquet("out.parquet").sort("id").select(ADDED)


@settings(max_examples=6, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@example(4000, set(KINDS), 0, {"method": "auto"})
@example(4000, set(KINDS), 1, {"method": "forest", "rate": 0.2})
@given(
    st.integers(300, 5000),
    st.sets(st.sampled_from(KINDS)),
    st.integers(0, 1000),
    st.sampled_from([{"method": "auto"}, {"method": "auto", "top": 7}, {"method": "extended", "trees": 10}]),
)
def test_every_route_and_order_gives_the_same_results(tmp_path, monkeypatch, n_rows, kinds, seed, options):
    monkeypatch.chdir(tmp_path)
    frame = ledger(n_rows, sorted(kinds), seed)
    shuffled = frame.sample(fraction=1, shuffle=True, seed=seed)
    frame.write_csv("table.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    shuffled.write_parquet("table.parquet", row_group_size=700)
    *described, expected = results(frame, False, **options)
    routes = [
        (shuffled.to_pandas(), False),
        *((name, how) for name in ("table.csv", "table.parquet") for how in (0, 1)),
    ]
    for table, streamed in routes:
        *also_described, found = results(table, streamed, **options)
        assert also_described == described
        assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.parametrize("options", [{}, {"method": "forest", "top": 3}, {"method": "lof"}])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_few_bad_cells_flag_their_rows_in_fitting_and_in_scoring(tmp_path, monkeypatch, streamed, options):
    monkeypatch.chdir(tmp_path)
    ledger(3000, ["dirty"], 0).write_csv("table.csv")
    fitted = results("table.csv", streamed, save="model.oddrow", **options)[-1]
    for found in fitted, results("table.csv", streamed, model="model.oddrow")[-1]:
        for row, cell in (2997, "1O4.20"), (2998, "inf"):
            assert found["is_anomaly"][row] and found["top_column"][row] == "dirty" and cell in found["reason"][row]
    assert oddrow.load("model.oddrow").scan_record({"shop": "bakery", "amount": 20, "dirty": "8O"})["is_anomaly"]


def test_a_file_is_read_again_where_the_disk_has_no_room_for_its_values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ledger(3000, ["time"], 0).write_csv("table.csv")
    expected = results("table.csv", True)[-1]
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 1000}))
    assert_frame_equal(results("table.csv", True)[-1], expected, check_exact=True)


def test_rows_drawn_with_the_default_seed_are_sampled_fairly(tmp_path):
    pl.DataFrame({"x": np.random.default_rng(0).random(8000)}).write_csv(path := Path(tmp_path, "uniform.csv"))
    with small_limits(streamed=True):
        assert oddrow.run(path).n_flagged < 40
