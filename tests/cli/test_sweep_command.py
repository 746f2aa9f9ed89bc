import numpy as np
import polars as pl
import pytest

from tests.cli.running import run


@pytest.fixture
def table(tmp_path):
    """Three planted anomalies, and one row without a label."""
    rows = np.r_[[[7, 7], [-8, 0], [0, 9]], np.random.default_rng(0).normal(size=(400, 2))] * [1, 1000]
    frame = pl.DataFrame({"a": rows[:, 0], "b": rows[:, 1], "bad": [1, 1, 1, None] + [0] * 399})
    frame.write_csv(tmp_path / "table.csv")
    return tmp_path / "table.csv"


@pytest.mark.parametrize("options", [[], ["--metric", "manhattan", "--scale", "minmax"]])
def test_scan_flags_what_the_sweep_counts(capsys, table, options):
    result = run(capsys, "sweep", table, "--label", "bad", "--json", *options).json
    eps, min_samples, noise = result["suggestion"].values()
    setting = "--method", "dbscan", "--eps", eps, "--min-samples", min_samples
    assert run(capsys, "scan", table, "--ignore", "bad", "--json", *setting, *options).json["flagged"] == noise
    row, column = result["eps"].index(eps), result["min_samples"].index(min_samples)
    assert result["noise_counts"][row][column] == noise
    assert (result["recall"][row][column], result["precision"][row][column]) == (1, 3 / noise)


def test_grids_are_lists_or_ranges(capsys, table):
    grid = "--eps", "0.1:0.3:0.1, 2", "--eps", "1", "--min-samples", "1:12:5"
    result = run(capsys, "sweep", table, "--json", *grid).json
    assert (result["eps"], result["min_samples"]) == ([0.1, 0.2, 0.3, 1, 2], [1, 6, 11])
    assert "f1" not in result


def test_it_prints_the_grids_and_writes_the_pictures(capsys, table, tmp_path):
    grid = "--eps", "2", "--min-samples", "5"
    out = run(capsys, "sweep", table, "--label", "bad", "--plots", tmp_path / "plots", *grid).out
    assert out.split("Noise rows")[1].splitlines()[3].split() == ["2", "3"]
    assert "Best F1 on these labels: --eps 2 --min-samples 5 (1.000" in out and "accuracy of 0.993" in out
    assert {path.stem for path in (tmp_path / "plots").iterdir()} == {"sweep", "sweep-f1", "k-distances"}


@pytest.mark.parametrize(
    "grid", ["--eps=0", "--eps=nan", "--eps=1:2", "--eps=3:1:1", "--eps=1:9:1e-99", "--min-samples=2.5"]
)
def test_a_bad_grid_is_named(capsys, table, grid):
    assert grid.split("=")[0] in run(capsys, "sweep", table, grid).mistake
