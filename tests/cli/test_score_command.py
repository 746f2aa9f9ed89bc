import re
from pathlib import Path

import polars as pl
import pytest

import oddrow
from oddrow.demo_data import demo_transactions
from tests.cli.running import run
from tests.detector.samples import PLANTED, payments


@pytest.fixture
def model(capsys, payments_csv):
    assert run(capsys, "scan", payments_csv, "--label", "fraud", "--top", 6, "--save", "model.oddrow").status == 0
    payments(200, seed=1).write_csv("tomorrow.csv")
    return "model.oddrow"


@pytest.mark.parametrize("method", ["auto", "robust"])
def test_score_on_the_training_file_equals_scan(capsys, payments_csv, method):
    run(capsys, "scan", payments_csv, "--method", method, "--rate", 0.02, "--save", "m.oddrow", "--out", "scan.csv")
    run(capsys, "score", "m.oddrow", payments_csv, "--out", "score.csv")
    assert Path("scan.csv").read_bytes() == Path("score.csv").read_bytes()


def test_the_saved_cut_holds_until_another_is_given(capsys, model):
    saved = run(capsys, "score", model, "tomorrow.csv", "--json").json
    assert "in training that was the top 6" in saved["rule"] and saved["top"][0]["row"] == PLANTED + 1
    assert run(capsys, "score", model, "tomorrow.csv", "--top", 40, "--json").json["flagged"] == 40 > saved["flagged"]
    assert run(capsys, "score", model, "tomorrow.csv", "--tpr", 1, "--json").json["flagged"] == 1


def test_labels_are_evaluated_where_they_are_and_not_missed_where_they_are_not(capsys, model):
    assert run(capsys, "score", model, "tomorrow.csv", "--json").json["evaluation"]["roc_auc"] == 1
    for table in payments().drop("fraud"), payments().with_columns(fraud=pl.lit("pending")), payments()[:50]:
        table.write_csv("other.csv")
        assert run(capsys, "score", model, "other.csv", "--json").json["evaluation"] is None
        assert re.search("label|'fraud'", run(capsys, "score", model, "other.csv", "--tpr", 0.5).mistake)


def test_columns_are_matched_by_name_and_extra_ones_pass_through(capsys, model):
    pl.read_csv("tomorrow.csv").select("distance", pl.lit("x").alias("memo"), "amount", "shop").write_csv("moved.csv")
    for name in "tomorrow", "moved":
        run(capsys, "score", model, f"{name}.csv", "--out", f"{name}.parquet")
    first, second = pl.read_parquet("tomorrow.parquet"), pl.read_parquet("moved.parquet")
    assert first["anomaly_score"].equals(second["anomaly_score"]) and second.columns[1] == "memo"


def test_drift_is_reported(capsys, model):
    payments().with_columns(pl.col("amount") * 100).write_csv("cents.csv")
    assert "'amount' has drifted" in run(capsys, "score", model, "cents.csv").err
    assert "drifted" not in run(capsys, "score", model, "tomorrow.csv").err


def test_a_history_file_supplies_earlier_rows(capsys, payments_csv):
    table = demo_transactions(2000, 10).drop("fraud_kind", "is_fraud")
    for name, rows in {"all": table, "before": table[:1800], "today": table[1800:]}.items():
        rows.write_csv(f"{name}.csv")
    run(capsys, "scan", "all.csv", "--entity", "card_id", "--time", "time", "--save", "m.oddrow", "--out", "scan.csv")
    run(capsys, "score", "m.oddrow", "today.csv", "--history", "before.csv", "--out", "score.csv")
    assert pl.read_csv("score.csv")["anomaly_score"].equals(pl.read_csv("scan.csv")["anomaly_score"][1800:])
    assert "--history" in run(capsys, "score", "m.oddrow", "today.csv").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.oddrow lacking.csv", "distance"),
        ("tomorrow.csv model.oddrow", "tomorrow.csv is not an oddrow model"),
        ("absent.oddrow tomorrow.csv", "absent.oddrow"),
        ("model.oddrow absent.csv", "absent.csv"),
        ("model.oddrow tomorrow.csv --history payments.csv", "no use for a history"),
        ("model.oddrow tomorrow.csv --report model.oddrow", "input"),
        ("model.oddrow tomorrow.csv --label missing", "missing"),
    ],
)
def test_a_mistake_is_one_line(capsys, model, arguments, message):
    payments().drop("distance").write_csv("lacking.csv")
    assert message in run(capsys, "score", *arguments.split()).mistake


def test_the_model_remembers_which_label_marks_an_anomaly(capsys, payments_csv):
    table = payments().with_columns(fraud=pl.col("fraud").replace_strict({1: "stolen", 0: "genuine"}))
    table.write_csv("worded.csv")
    run(capsys, "scan", "worded.csv", "--label", "fraud", "--positive", "stolen", "--save", "m.oddrow")
    assert run(capsys, "score", "m.oddrow", "worded.csv", "--json").json["evaluation"]["roc_auc"] == 1
    assert run(capsys, "explain", "worded.csv", "--model", "m.oddrow", "--tpr", 1, "--json").json["is_anomaly"]
    assert oddrow.load("m.oddrow").scan(table, tpr=1)["is_anomaly"].arg_true().to_list() == [PLANTED]
