import re

import numpy as np
import polars as pl
import pytest

from tests.cli.running import run
from tests.detector.samples import payments

ODD_ROW = 41  # counting from 1
SMALL_STUDY = ("--stability", "--sizes", "10, 40", "--seeds", 3)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    random, n_rows = np.random.default_rng(0), 300
    amount = random.normal(50, 5, n_rows).round(2)
    amount[ODD_ROW - 1] = 480
    path = tmp_path_factory.mktemp("explain") / "payments.csv"
    pl.DataFrame(
        {
            "id": [f"tx{row:05}" for row in range(1, n_rows + 1)],
            "when": (np.datetime64("2024-03-01T00:00:00") + random.integers(10**6, size=n_rows)).astype(str),
            "shop": random.choice(["north", "south", "east"], n_rows),
            "amount": amount,
            "fee\x1b[2J": [None if row % 9 == 0 else fee for row, fee in enumerate(random.normal(size=n_rows))],
        }
    ).write_csv(path)
    return path


@pytest.mark.parametrize("method", ["auto", "forest", "robust", "extended", "lof", "dbscan"])
def test_a_row_is_explained_as_scan_saw_it(capsys, file, method):
    top = run(capsys, "scan", file, "--method", method, "--show", 300, "--json").json["top"]
    rank, scanned = next((rank, row) for rank, row in enumerate(top, 1) if row["row"] == ODD_ROW)
    found = run(capsys, "explain", file, "--method", method, "--row", ODD_ROW, "--json").json
    assert {key: found[key] for key in scanned} == scanned
    assert (found["rank"], found["cells"]["id"]) == (rank, "tx00041")
    contributions = found["contributions"]["contribution"]
    assert max(contributions, key=contributions.get) == "amount"
    assert len(found["paths"]) == (3 if method in ("forest", "robust", "extended") else 0)


def test_the_text_says_how_rows_count_and_defaults_to_the_top_row(capsys, file):
    lines = run(capsys, "explain", file).out.splitlines()
    assert lines[0] == f"Row {ODD_ROW} of {file} (row 1 is the first under the header)"
    assert "Other cells: id = tx00041" in lines
    first_column = lines[next(i for i, line in enumerate(lines) if line.startswith("---")) + 1]
    assert first_column.split()[:3] == ["amount", "480.0", "mostly"]


def test_forest_methods_paths_and_a_tree(capsys, file, tmp_path):
    arguments = ("explain", file, "--method", "forest", "--row", 1, "--by", "path", "--by", "count", "--tree", 2)
    found = run(capsys, *arguments, "--paths", 100, "--json").json
    lengths = [path["length"] for path in found["paths"]]
    average = np.mean(lengths) / -np.log2(found["anomaly_score"])
    assert sum(found["contributions"]["path"].values()) == pytest.approx(average - np.mean(lengths))
    assert lengths == sorted(lengths)
    text = run(capsys, *arguments, "--paths", 100, "--plots", tmp_path).out
    assert all(part in text for part in ("tree 2: 256 rows", "when > 2024-03-", "rarity(shop)", "% empty"))
    assert "\x1b" not in text
    assert sorted(path.name for path in tmp_path.iterdir()) == ["importances-count.png", "importances-path.png"]


def test_a_saved_model_explains_as_score_does(capsys, file, tmp_path):
    model, new = tmp_path / "model.oddrow", tmp_path / "new.csv"
    run(capsys, "scan", file, "--method", "forest", "--save", model)
    pl.read_csv(file).head(1).with_columns(shop=pl.lit("west")).rename({"amount": "Amount"}).write_csv(new)
    (scored,) = run(capsys, "score", model, new, "--json").json["top"]
    found = run(capsys, "explain", new, "--model", model, "--json").json
    assert {key: found[key] for key in scored} == scored
    assert ["shop", "west", "never"] in [
        line.split()[:3] for line in run(capsys, "explain", new, "--model", model).out.splitlines()
    ]


def test_the_study(capsys, file, tmp_path):
    found = run(capsys, "explain", file, *SMALL_STUDY, "--top", 4, "--json").json
    assert (found["method"], found["sizes"], found["seeds"], len(found["explained"])) == ("forest", [10, 40], 3, 4)
    (odd,) = [row["expected"] for row in found["explained"] if row["row"] == ODD_ROW]
    assert (odd["top_column"], odd["settles_at"]) == ("amount", 10)
    assert "Ranks 2 to 20" in run(capsys, "explain", file, *SMALL_STUDY).out
    options = ("--row", 7, "--by", "path", "--method", "extended", "--plots", tmp_path)
    assert "Row 7 " in run(capsys, "explain", file, *SMALL_STUDY, *options).out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["agreement.png", "stability-path.png"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--row 0", "rows count from 1, the first under the header, to 300"),
        ("--row 301", "no row 301"),
        ("--by path", "--by is for forests, not auto"),
        ("--method lof --paths 2", "--paths is for forests"),
        ("--method path", "--method forest --by path"),
        ("--method forest --by shap", "one of expected"),
        ("--method forest --tree 100", "from 0 to 99"),
        ("--show -1", "0 or more"),
        ("--seeds 3", "--seeds needs --stability"),
        ("--stability --method lof", "studies forests"),
        ("--stability --trees 5", "--sizes"),
        ("--stability --sizes 50,1,000", "--sizes takes"),
        ("--stability --seeds 1", "at least 2"),
        ("--stability --rate 0.1", "--rate does not go with"),
        ("--model m.oddrow --seed 2", "settled by the saved model"),
        ("--history old.csv", "needs --model"),
    ],
)
def test_mistakes_are_named(capsys, file, options, message):
    assert message in run(capsys, "explain", file, *options.split()).mistake


@pytest.mark.parametrize("method", ["auto", "forest"])
def test_the_table_quotes_the_range_that_the_reason_does(capsys, tmp_path, method):
    random, path = np.random.default_rng(0), tmp_path / "long.csv"
    is_travel = random.random(9000) < 0.3  # more rows than the columns' profile is made from
    amount, km = random.lognormal(1 + 4 * is_travel, 0.3).round(2), random.lognormal(3, 0.3, 9000).round(2)
    amount[np.argmin(is_travel)], km[50] = 900, 900
    pl.DataFrame({"shop": np.where(is_travel, "travel", "coffee"), "amount": amount, "km": km}).write_csv(path)
    for row in np.argmin(is_travel) + 1, 51:
        text = run(capsys, "explain", path, "--method", method, "--row", row).out
        where, usual = re.search(r"900.00; (.*?)it is usually ([\d.]+ to \d+\.\d+)", text).groups()
        assert f"mostly {usual} {where}" in text
        assert bool(where) == (method == "auto" and row != 51)


def test_a_cell_under_the_other_spelling_of_its_column_is_shown(capsys, tmp_path):
    table, path = payments(), tmp_path / "stacked.csv"
    pl.concat([table[:300], table[300:].rename({"shop": "SHOP"})], how="diagonal").write_csv(path)
    lines = run(capsys, "explain", path, "--row", 400).out.splitlines()
    assert ["shop", table["shop"][399]] in [line.split()[:2] for line in lines]
