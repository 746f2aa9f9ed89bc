import re

import polars as pl
import pytest

from tests.cases.ledgers import honest, paid, with_rows
from tests.cli.running import run

CARD = "4111111111111111"


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [paid(day, 2417.83, "<b>40213", "<script>x</script>", CARD) for day in (10, 15)]
    rows += [paid(day, 1500 + day, vendor=vendor, buyer=CARD) for day, vendor in ((13, "Elmby Ltd"), (20, "Firby Ltd"))]
    with_rows(*rows).rename({"buyer": "card"}).with_columns(secret=pl.lit("hunter2")).write_csv("ledger.csv")
    return "ledger.csv"


def test_it_prints_its_guesses_and_the_cases(capsys, ledger):
    outcome = run(capsys, "audit", ledger, "--limit", 5000)
    assert re.search(r"parties: +vendor, card\n +limits: +5,000\n", outcome.err)
    assert "worth a look: duplicate 1, split 0," in outcome.out
    assert re.search(r"duplicate +<script>x</script> +2,417.83 +1, 2 +2,417.83 was paid twice", outcome.out)


def test_json_has_the_cases_the_guesses_and_the_digits(capsys, ledger):
    result = run(capsys, "audit", ledger, "--json").json
    assert [1, 2] in [case["rows"] for case in result["cases"]]
    assert result["columns"]["document"] == "invoice"
    assert result["digits"]["all_positive"]["n"] == result["rows"]


def test_no_output_for_reading_shows_a_card_an_ignored_column_or_an_accusation(capsys, ledger, tmp_path):
    printed = run(capsys, "audit", ledger, "--ignore", "secret", "--report", "report.html").out
    page = (tmp_path / "report.html").read_text()
    for text in (printed, page, run(capsys, "audit", ledger, "--json").out):
        assert "****1111" in text
        assert not re.search(f"{CARD}|hunter2|fraud", text)
    assert "<script>x" not in page
    assert page.count("<img") >= 3


def test_a_ledger_without_cases_still_gets_its_files(capsys, ledger, tmp_path):
    honest().head(30).drop("date").write_csv(ledger)
    outcome = run(capsys, "audit", ledger, "--out", "cases.xlsx", "--report", "report.html")
    assert outcome.out.startswith("No case is worth a look")
    assert "Not checked for split: there is no date." in outcome.err
    assert "Nothing worth a look" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--amount", "amont"], "did you mean 'amount'"),
        (["--amount", "vendor"], "is not a number"),
        (["--out", "ledger.csv"], "ledger.csv"),
        (["--reviewed", "ledger.csv"], "no column 'verdict'"),
        (["--out", "-", "--json"], "both write to standard output"),
    ],
)
def test_mistakes_get_one_line(capsys, ledger, arguments, words):
    assert words in run(capsys, "audit", ledger, *arguments).mistake


def test_scan_suggests_it_for_a_ledger(capsys, ledger):
    assert "oddrow audit ledger.csv" in run(capsys, "scan", ledger).err
