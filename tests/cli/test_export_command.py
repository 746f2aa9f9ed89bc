import json

import numpy as np
import onnx
import polars as pl
import pytest

import oddrow
from tests.cli.running import run
from tests.export.running import run as run_graph

NUMBERS = ["zeta", "often_empty", "flag", "constant", "alpha", "once_empty"]


@pytest.fixture
def table():
    random, rows = np.random.default_rng(0), np.arange(300)
    return pl.DataFrame(
        {
            "zeta": 1.7e9 + random.normal(size=300),
            "id": [f"tx{row}" for row in rows],
            "often_empty": np.where(rows % 5, random.normal(size=300), np.nan),
            "flag": random.random(300) < 0.3,
            "constant": 2.5,
            "alpha": random.exponential(size=300),
            "once_empty": np.where(rows == 8, np.nan, random.normal(size=300)),
            "shop": random.choice(["north", "south"], 300),
            "when": (np.datetime64("2024-03-01T00:00:00") + 5000 * rows).astype(str),
        }
    )


def saved(capsys, folder, table, *options):
    table.write_parquet(folder / "rows.parquet")
    assert run(capsys, "scan", folder / "rows.parquet", "--save", folder / "model.oddrow", *options).status == 0
    return folder / "model.oddrow"


@pytest.mark.parametrize("method", ["forest", "robust", "extended"])
def test_the_graph_scores_as_the_model_does(capsys, tmp_path, table, method):
    model = saved(capsys, tmp_path, table.drop("shop", "when"), "--method", method)
    printed = run(capsys, "export", model, "--onnx", tmp_path / "model.onnx", "--json").json
    graph = onnx.load(tmp_path / "model.onnx")
    assert {entry.key: json.loads(entry.value) for entry in graph.metadata_props} == {
        "columns": NUMBERS,
        "threshold": printed["threshold"],
    }
    X = table.select(printed["columns"]).cast(pl.Float64).to_numpy(writable=True)
    X[1, 0], X[2, 3], X[3, 3], X[4, 4], X[5, 5] = np.nan, 2.6, np.nan, 1e12, np.nan
    scores = run_graph(graph, X)
    np.testing.assert_allclose(scores, oddrow.load(model).anomaly_score(pl.DataFrame(X, NUMBERS)), atol=1e-9)
    assert (scores[1:5] >= printed["threshold"]).all()


@pytest.mark.parametrize("method", ["forest", "extended"])
def test_times_go_in_as_seconds(capsys, tmp_path, table, method):
    table = table.select("alpha", pl.col("when").str.to_datetime()).with_columns(day=pl.col("when").dt.date())
    model = saved(capsys, tmp_path, table, "--method", method)
    printed = run(capsys, "export", model, "--onnx", tmp_path / "model.onnx").out
    assert "when: seconds since 1970-01-01 00:00 on the clock of" in printed
    random = np.random.default_rng(1)
    seconds = np.r_[random.integers(-(10**9), 2 * 10**9, 150), random.integers(1_709_300_000, 1_710_700_000, 150)]
    when = pl.from_epoch(pl.Series(seconds)).scatter(0, None)
    rows = table.with_columns(when=when, day=when.dt.date())
    X = rows.with_columns(pl.col("when", "day").dt.epoch("s")).cast(pl.Float64).to_numpy()
    scores = run_graph(onnx.load(tmp_path / "model.onnx"), X)
    np.testing.assert_allclose(scores, oddrow.load(model).anomaly_score(rows), atol=1e-9)


def test_a_forest_on_numbers_can_take_its_columns_by_name(capsys, tmp_path, table):
    model = saved(capsys, tmp_path, table.select(NUMBERS), "--method", "forest")
    printed = run(capsys, "export", model, "--onnx", tmp_path / "model.onnx", "--by-name", "--json").json
    assert [one["name"] for one in printed["inputs"]] == NUMBERS
    scores = run_graph(onnx.load(tmp_path / "model.onnx"), {n: table[n].cast(float).to_numpy() for n in NUMBERS})
    np.testing.assert_allclose(scores, oddrow.load(model).anomaly_score(table), atol=1e-9)


def test_categories_come_from_the_tables_that_are_given(capsys, tmp_path, table):
    model, graph = saved(capsys, tmp_path, table), tmp_path / "model.onnx"
    for shop in "north", "south":
        table.filter(shop=shop).write_csv(tmp_path / f"{shop}.csv")
    north, south = (["--table", tmp_path / f"{shop}.csv"] for shop in ("north", "south"))
    assert "2 values of 'shop'" in run(capsys, "export", model, "--onnx", graph).mistake
    lack = run(capsys, "export", model, "--onnx", graph, *north).mistake
    assert "1 value of 'shop'" in lack and "not in" in lack and "--table" in lack and not graph.exists()
    assert "shop: string, a category" in run(capsys, "export", model, "--onnx", graph, *north, *south).out
    scores = run_graph(onnx.load(graph), oddrow.onnx_inputs(loaded := oddrow.load(model), table))
    np.testing.assert_allclose(scores, loaded.anomaly_score(table), atol=1e-3)


def test_a_method_without_a_graph_is_refused(capsys, tmp_path, table):
    model = saved(capsys, tmp_path, table, "--method", "lof")
    assert "method is lof" in run(capsys, "export", model, "--onnx", tmp_path / "model.onnx").mistake
    assert not (tmp_path / "model.onnx").exists()


def test_the_model_is_not_overwritten(capsys, tmp_path, table):
    model = saved(capsys, tmp_path, table.select(NUMBERS), "--method", "forest")
    before = model.read_bytes()
    assert "model.oddrow" in run(capsys, "export", model, "--onnx", model).mistake
    assert model.read_bytes() == before
