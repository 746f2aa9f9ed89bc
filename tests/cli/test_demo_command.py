import re
from pathlib import Path

import polars as pl

from oddrow.cli import demo_command
from tests.cli.running import run


def test_the_demo_finds_its_frauds_and_writes_its_files(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = run(capsys, "demo")
    assert outcome.status == 0 and "synthetic" in outcome.err and outcome.out.startswith("Flagged")
    assert pl.read_csv("oddrow-demo/ranked.csv").top_k(100, by="anomaly_score")["is_fraud"].sum() >= 50
    assert "oddrow scan oddrow-demo/transactions.csv" in Path("oddrow-demo/report.html").read_text()
    assert "tax = net x 0.2" in outcome.out and "was paid twice" in outcome.out and "oddrow review" in outcome.err
    taught, untaught = map(int, re.search(r"found (\d+) of .* it finds (\d+)", outcome.out).groups())
    assert taught >= 2 * untaught > 0


def test_the_demo_replaces_only_its_own_files(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo_command, "run_and_print", lambda *_, out, **__: Path(out).write_text("ranked"))
    monkeypatch.setattr(demo_command, "_show_ledger", lambda *_: None)
    run(capsys, "demo")
    run(capsys, "demo")
    assert [path.name for path in tmp_path.iterdir()] == ["oddrow-demo"]
    Path("oddrow-demo/ranked.csv").write_text("my notes")
    assert "oddrow-demo-2" in run(capsys, "demo").err
    assert Path("oddrow-demo/ranked.csv").read_text() == "my notes" and Path("oddrow-demo-2/ranked.csv").exists()
