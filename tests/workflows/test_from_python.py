"""Each command's function gives what the command prints. The commands' own tests go into the details."""

import json
from pathlib import Path

import polars as pl
import pytest

import oddrow
from tests.cli.running import run
from tests.detector.samples import ADDED, PLANTED, fitted, payments


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    payments().write_csv("payments.csv")


@pytest.mark.parametrize(
    ("command", "function", "options"),
    [
        ("scan --top 3", oddrow.run, {"top": 3}),
        ("explain --row 5", oddrow.explain_row, {"row": 5}),
        ("explain --stability --sizes 5,9 --seeds 2", oddrow.stability, {"sizes": [5, 9], "seeds": 2}),
        ("sweep --eps 1,2 --min-samples 4", oddrow.sweep, {"radii": [1, 2], "sizes": [4]}),
    ],
)
def test_a_function_returns_what_its_command_prints(capsys, command, function, options):
    printed = run(capsys, *command.split(), "payments.csv", "--label", "fraud", "--json").json
    returned = function("payments.csv", label="fraud", **options).to_dict()
    assert json.loads(json.dumps(returned, default=lambda array: array.tolist())) == printed


def test_a_frame_gives_every_file():
    found = oddrow.run(payments(), label="fraud", out=Path("out.csv"), report="report.html", save="model.oddrow")
    assert (found.n_rows, found.top[0]["row"]) == (600, PLANTED + 1)
    assert found.top[0]["reasons"][0]["values"] == [4800]
    assert payments()["id"][PLANTED] in Path("report.html").read_text("utf-8")
    oddrow.run("payments.csv", model="model.oddrow", out="again.csv")
    assert pl.read_csv("again.csv")[ADDED].equals(pl.read_csv("out.csv")[ADDED])


def test_a_detector_in_hand_scores_and_warns_of_drift_by_name():
    fitted("auto").save("model.oddrow")
    for model in fitted("auto"), "model.oddrow":
        with pytest.warns(oddrow.DriftWarning, match="100% of its cells hold market"):
            oddrow.run(payments().with_columns(shop=pl.lit("market")), model=model)
    with pytest.raises(oddrow.OddrowError, match="--trees is settled by the saved model"):
        oddrow.run(payments(), model=fitted("forest"), trees=5)


def test_methods_are_compared():
    compared = oddrow.evaluate(payments(), label="fraud", methods=["forest", "lof"], k=5).to_dict()
    assert [(one["method"], one["roc_auc"]) for one in compared["methods"]] == [("forest", 1), ("lof", 1)]
