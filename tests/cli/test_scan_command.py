import io
import re
import sys

import numpy as np
import polars as pl
import pytest

import oddrow
from oddrow.demo_data import demo_transactions
from tests.cli.running import run
from tests.detector.samples import ADDED, METHODS, PLANTED, payments


@pytest.mark.parametrize("method", METHODS)
def test_the_output_is_the_input_plus_the_librarys_columns(capsys, payments_csv, method):
    result = run(
        capsys, "scan", payments_csv, "--method", method, "--label", "fraud", "--out", "out.csv", "--json"
    ).json
    given, written = payments_csv.read_text().splitlines(), payments_csv.with_name("out.csv").read_text().splitlines()
    assert all(after.startswith(before + ",") for before, after in zip(given, written, strict=True))
    out, expected = pl.read_csv("out.csv"), oddrow.scan(payments(), method=method, label="fraud")
    assert out.select(ADDED).rows() == expected.select(ADDED).rows()
    assert (result["rows"], result["flagged"], result["method"]) == (600, out["is_anomaly"].sum(), method)
    assert [result["top"][0][name] for name in ("row", *ADDED)] == [PLANTED + 1, *out.select(ADDED).row(PLANTED)]
    assert result["top"][0]["cells"]["id"] == payments()["id"][PLANTED]
    assert result["evaluation"]["roc_auc"] == 1


def test_the_result_goes_to_stdout_and_the_notes_to_stderr(capsys, payments_csv):
    outcome = run(capsys, "scan", "payments.csv", "--label", "fraud", "--top", 3)
    lines = outcome.out.splitlines()
    assert lines[0].startswith("Flagged 3 of 600 rows") and "ROC AUC" in outcome.out
    assert lines[3].split() == ["row", "id", "score", "flag", "label", "reason"]
    assert lines[5].split()[:2] == [str(PLANTED + 1), payments()["id"][PLANTED]]
    notes = " ".join(outcome.err.split())
    assert "number: amount, distance" in notes and "identifier, unused: id" in notes


def test_the_top_rows_are_shown_even_when_nothing_is_flagged(capsys, payments_csv):
    result = run(capsys, "scan", payments_csv, "--threshold", 1e9, "--json").json
    scores = [row["anomaly_score"] for row in result["top"]]
    assert result["flagged"] == 0 and len(scores) == 10 and scores == sorted(scores, reverse=True)
    assert all(row["reason"] for row in result["top"])


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("forest --trees 7 --sample-size 50", {"trees": 7, "sample_size": 50}),
        ("extended --extension-level 1", {"trees": 100, "sample_size": 256, "extension_level": 1}),
        ("lof --k 5 --metric manhattan --scale l1", {"k": 5, "metric": "manhattan", "scale": "l1"}),
        ("auto --weight amount=2 --only-low distance", {"weight": [["amount", 2]], "only_low": ["distance"]}),
        ("dbscan --eps 2 --min-samples 4", {"eps": 2, "min_samples": 4, "metric": "euclidean", "scale": "robust"}),
    ],
)
def test_each_method_takes_its_own_settings(capsys, payments_csv, options, settings):
    assert run(capsys, "scan", payments_csv, "--json", "--method", *options.split()).json["settings"] == settings


def test_dbscan_says_which_eps_it_picked(capsys, payments_csv):
    outcome = run(capsys, "scan", payments_csv, "--method", "dbscan", "--json")
    assert f"Picked eps = {outcome.json['settings']['eps']:g}" in outcome.err


def test_entity_and_time_are_suggested_until_they_are_given(capsys, payments_csv):
    demo_transactions(2000, 5).drop("fraud_kind").write_csv("cards.csv")
    options = ["--entity", "card_id", "--time", "time"]
    assert " ".join(options) in run(capsys, "scan", "cards.csv").err
    assert "--entity" not in run(capsys, "scan", "cards.csv", *options).err


def test_a_column_that_looks_like_the_answer_is_pointed_out(capsys, payments_csv):
    assert "--label fraud" in run(capsys, "scan", payments_csv).err
    assert "--label" not in run(capsys, "scan", payments_csv, "--ignore", "fraud", "--out", "out.csv").err
    assert "--label" not in run(capsys, "scan", "out.csv", "--ignore", "fraud").err


def test_rows_without_a_label_are_scored_but_not_evaluated(capsys, payments_csv):
    payments().with_columns(pl.when(pl.int_range(pl.len()) >= 100).then("fraud")).write_csv("some.csv")
    result = run(capsys, "scan", "some.csv", "--label", "fraud", "--tpr", 1, "--json").json
    assert (result["rows"], result["evaluation"]["confusion"]["true_negatives"]) == (600, 499)


def test_it_works_in_a_pipeline(capsys, payments_csv, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(payments_csv.read_bytes())))
    outcome = run(capsys, "scan", "-", "--out", "-")
    assert pl.read_csv(outcome.out.encode()).shape == (600, 10) and "Flagged" in outcome.err


@pytest.mark.parametrize("n_columns", [3, 300])
def test_a_terminal_of_80_columns_holds_the_table(capsys, payments_csv, monkeypatch, n_columns):
    names = [f"a_rather_long_measurement_{number}" for number in range(n_columns)]
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(300, n_columns)), schema=names)
    table.with_columns(reference=pl.format("a-long-reference-number-{}", pl.int_range(300))).write_csv("wide.csv")
    piped = run(capsys, "scan", "wide.csv")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = run(capsys, "scan", "wide.csv")
    assert max(map(len, (shown.out + shown.err).splitlines())) <= 80 and len(shown.err.splitlines()) < 25
    assert len(piped.out.splitlines()) == 18  # two of summary, three of rules, and the table


def test_users_text_cannot_act_on_the_terminal(capsys, payments_csv):
    table = payments().with_columns(pl.format("\x1b[2J[b]{}\x07", "id").alias("id"))
    table.rename({"amount": "[/red]\x1b]0;amount\x9b"}).write_csv("hostile.csv")
    for options in [], ["--json"], ["--label", "\x1b[31mmissing"]:
        outcome = run(capsys, "scan", "hostile.csv", *options)
        text = outcome.out + outcome.err
        assert text.replace("\n", "").isprintable() and ("[/red]" in text or outcome.status == 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--k 5", "not a setting of method auto"),
        ("--method lof --eps 1", "use --method dbscan"),
        ("--method tree", "one of auto, forest"),
        ("--method lof --k 600", "more rows than k"),
        ("--method extended --extension-level 50", "extension level"),
        ("--top 5 --rate 0.1", "only one"),
        ("--top many", "--top"),
        ("--tpr 0.9", "label"),
        ("--label fruad", "fraud"),
        ("--label amount", "amount"),
        ("--ignore amout", "amount"),
        ("--weight amount=much", "COLUMN=WEIGHT"),
        ("--method forest --only-high amount", "use --method auto"),
        ("--role amount", "COLUMN=ROLE"),
        ("--role amount=money", "money"),
        ("--entity shop", "time column"),
        ("--out payments.csv", "input"),
        ("--report ./payments.csv", "input"),
        ("--save payments.csv", "input"),
        ("--out a.csv --report a.csv", "two outputs"),
        ("--out nowhere/a.csv", "nowhere"),
        ("--out a.docx", "a.docx"),
        ("--out - --json", "standard output"),
        ("--method lof --k 5,x", "--k takes whole numbers"),
        ("--report -", "only --out"),
        ("--save -", "only --out"),
        ("--out a.csv --plots payments.csv", "--plots"),
        ("--lable fraud", "--label"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(capsys, payments_csv, options, message):
    before = payments_csv.read_bytes()
    assert message in run(capsys, "scan", "payments.csv", *options.split()).mistake
    assert list(payments_csv.parent.iterdir()) == [payments_csv] and payments_csv.read_bytes() == before


def test_an_id_is_shown_though_its_name_has_stray_spaces(capsys, tmp_path):
    rows = "".join(f"tx{row:03},{900 if row == 41 else 4 + row % 7}\n" for row in range(200))
    (tmp_path / "rows.csv").write_text(" payment id ,amount\n" + rows)
    assert "tx041" in run(capsys, "scan", tmp_path / "rows.csv", "--show", 1).out


def test_several_values_of_k_give_the_largest_factor(capsys, payments_csv):
    def scores(*ks):
        top = run(capsys, "scan", payments_csv, "--method", "lof", "--show", 10_000, "--json", *ks).json["top"]
        return [row["anomaly_score"] for row in sorted(top, key=lambda row: row["row"])]

    largest = list(map(max, scores("--k", 5), scores("--k", 30)))
    assert scores("--k", "5,30") == scores("--k", 30, "--k", 5) == pytest.approx(largest)


@pytest.mark.parametrize("top", [2, 5])
def test_the_printed_threshold_flags_the_same_rows_when_typed(capsys, payments_csv, top):
    threshold = re.search(r"threshold (\S+)\.", run(capsys, "scan", payments_csv, "--top", top).out)[1]
    assert run(capsys, "scan", payments_csv, "--threshold", threshold, "--json").json["flagged"] == top


@pytest.mark.parametrize("name", ["cards.csv", "cards.parquet"])
def test_card_numbers_show_only_their_last_digits(capsys, payments_csv, name):
    table = payments().drop("id").with_columns(card=4111_1111_1111_0000 + pl.int_range(pl.len()) % 40)
    table = table.with_columns(memo=pl.format("paid by {}", "card"))
    (table.write_csv if "csv" in name else table.write_parquet)(name)
    for command in "scan --out out.csv", "scan --json", "explain", "explain --json", "scan --label card":
        outcome = run(capsys, *command.split(), name)
        assert "****00" in outcome.out + outcome.err and "41111111" not in outcome.out + outcome.err
    assert pl.read_csv("out.csv")["card"].equals(table["card"])


def test_the_guesses_about_the_header_and_the_totals_can_be_overruled(capsys, payments_csv):
    rows = "".join(f"shop {row % 3},{row}.5\n" for row in range(20))
    payments_csv.write_text(f"branch,north\nshop,amount\n{rows}Total,200.0\n")
    for options, n_rows in ("--header-line 2", 20), ("--header-line 2 --keep-all-rows", 21):
        found = run(capsys, "scan", payments_csv, "--json", *options.split()).json
        assert (found["rows"], found["columns"][1]["name"]) == (n_rows, "amount")
    assert run(capsys, "scan", payments_csv, "--json", "--no-header", "--keep-all-rows").json["rows"] == 23
