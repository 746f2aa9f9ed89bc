"""Files are cut into many small batches here, and the result is compared with that of one batch."""

import contextlib
import re
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddrow
from oddrow.pipeline import datasets
from oddrow.runtime.progress import Listener, listening
from oddrow.tables.read.opening import open_source
from tests.cli.running import run
from tests.detector.samples import fitted, payments

ROWS = 3000


@contextlib.contextmanager
def small_batches():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("oddrow.tables.read.csv.blocks.BLOCK_BYTES", 2**14)
        patch.setattr("oddrow.tables.read.parquet.BATCH_BYTES", 2**16)
        patch.setattr(datasets, "LOADED_BYTES", 0)
        patch.setattr(datasets, "rows_that_fit", lambda row_bytes: 500)
        yield


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    """big.csv, big.parquet and forest.oddrow. Many rows are tied, and the anomalies all come late."""
    monkeypatch.chdir(tmp_path)
    row = pl.int_range(ROWS)
    late = (row > 2500) & (row % 40 == 0)
    frame = payments(ROWS, seed=1).with_columns(
        amount=pl.when(late).then(80 + row % 7 * 5).otherwise(pl.col("amount") // 5 * 5),
        distance=pl.col("distance").round(),
        fraud=late.cast(int),
    )
    frame.write_csv("big.csv")
    frame.write_parquet("big.parquet", row_group_size=700)
    fitted("forest").save("forest.oddrow")
    with small_batches():
        assert min(len(list(open_source(name).batches())) for name in ("big.csv", "big.parquet")) >= 4
    return frame


def loaded_and_streamed(capsys, *arguments, out="out.csv"):
    results = []
    for batches in contextlib.nullcontext(), small_batches():
        with batches:
            outcome = run(capsys, *arguments, "--out", out)
        assert outcome.status == 0, outcome.err
        results.append((outcome, Path(out).read_bytes()))
    return results


@pytest.mark.parametrize("cut", ["", "--top 40", "--top 9999", "--rate 0.07", "--tpr 0.7", "--threshold 0.55"])
def test_a_streamed_score_equals_a_loaded_one(capsys, table, cut):
    loaded, streamed = loaded_and_streamed(capsys, "score", "forest.oddrow", "big.csv", "--json", *cut.split())
    assert streamed == loaded
    assert streamed[0].json["evaluation"]["roc_auc"] > 0.9
    request = {cut.split()[0][2:]: (int if "top" in cut else float)(cut.split()[1])} if cut else {}
    expected = fitted("forest").scan(table, **request)
    assert_frame_equal(pl.read_csv("out.csv", schema=expected.schema), expected, check_exact=True)


@pytest.mark.parametrize(("method", "name"), [("auto", "big.csv"), ("auto", "big.parquet"), ("lof", "big.csv")])
def test_the_printed_result_is_the_same(capsys, method, name):
    fitted(method).save("model.oddrow")
    loaded, streamed = loaded_and_streamed(capsys, "score", "model.oddrow", name, "--show", 25)
    assert streamed == loaded
    assert f"of {ROWS:,} rows" in streamed[0].out


@pytest.mark.parametrize("name", ["big.csv", "parts", "parts/*.parquet"])
def test_parquet_output_holds_the_same_cells(capsys, table, name):
    Path("parts").mkdir()
    for number, part in enumerate([table[:1], table[1:1], table[1:2000], table[2000:]]):
        part.write_parquet(f"parts/{number}.parquet")
    with small_batches():
        assert run(capsys, "score", "forest.oddrow", name, "--out", "out.parquet", "--show", 0).status == 0
    assert_frame_equal(pl.read_parquet("out.parquet"), fitted("forest").scan(table), check_exact=True)


def test_the_report_lists_the_same_rows(capsys):
    pages = []
    for batches in contextlib.nullcontext(), small_batches():
        with batches:
            assert run(capsys, "score", "forest.oddrow", "big.csv", "--top", 30, "--report", "r.html").status == 0
        pages.append(re.findall(r"\b001\d{5}\b", Path("r.html").read_text()))
    assert pages[0] == pages[1] and len(set(pages[0])) >= 30


@pytest.mark.parametrize(
    ("labels", "note"),
    [
        (pl.when(pl.col("fraud") == 1).then(1), "marks only anomalies, so its 2,988 empty cells"),
        (pl.when(pl.int_range(ROWS) >= 2000).then("fraud"), "2,000 rows have no label"),
    ],
)
def test_empty_labels_mean_what_they_do_in_the_whole_file(capsys, table, labels, note):
    table.with_columns(fraud=labels).write_csv("big.csv")
    loaded, streamed = loaded_and_streamed(capsys, "score", "forest.oddrow", "big.csv", "--tpr", 0.5, "--json")
    assert streamed == loaded
    assert streamed[0].err.count(note) == 1


def test_a_late_unreadable_label_ends_only_the_evaluation(capsys):
    with Path("big.csv").open("a") as file:
        file.write("1,bakery,50,20,perhaps\n")
    with small_batches():
        outcome = run(capsys, "score", "forest.oddrow", "big.csv", "--json")
        assert outcome.json["rows"] == ROWS + 1 and "Not evaluated from row" in outcome.err
        assert "perhaps" in run(capsys, "score", "forest.oddrow", "big.csv", "--label", "fraud").mistake


def test_drift_is_judged_on_the_whole_file(capsys, table):
    for shifted, expected in (pl.int_range(ROWS) < 400, []), (pl.int_range(ROWS) >= 700, ["distance"]):
        table.with_columns(pl.col("distance") + 100 * shifted).write_csv("big.csv")
        with small_batches():
            drift = run(capsys, "score", "forest.oddrow", "big.csv", "--json").json["drift"]
        assert [sentence.split("'")[1] for sentence in drift] == expected


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_many_late_bad_cells_are_named_and_the_old_output_stays(capsys, out):
    lines = Path("big.csv").read_text().splitlines()
    Path("big.csv").write_text("\n".join([*lines[:2900], *["1,bakery,5O,20,0"] * 400, *lines[2900:], ""]))
    Path(out).write_text("yesterday")
    before = sorted(Path().iterdir())
    with small_batches():
        assert "row 2900" in run(capsys, "score", "forest.oddrow", "big.csv", "--out", out).mistake
    assert Path(out).read_text() == "yesterday" and sorted(Path().iterdir()) == before


@pytest.mark.parametrize("options", ["--out out.csv", "--out out.csv.gz", "--out out.parquet", "--top 3"])
def test_a_full_disk_leaves_nothing(capsys, options):
    resource = pytest.importorskip("resource")
    assert run(capsys, "score", "forest.oddrow", "big.csv").status == 0  # kernels are cached before the limit is set
    before, limits = sorted(Path().iterdir()), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, limits[1]))
    try:
        with small_batches():
            outcome = run(capsys, "score", "forest.oddrow", "big.csv", *options.split())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "too large" in outcome.mistake
    assert sorted(Path().iterdir()) == before


@pytest.fixture
def signal_halfway(monkeypatch):
    def arrange(number):
        from oddrow.pipeline.summary import Summary

        def add(summary, scan, add=Summary.add):
            add(summary, scan)
            if summary.n_rows > ROWS / 2:
                assert list(Path().glob(".oddrow-*"))
                signal.raise_signal(number)

        monkeypatch.setattr(Summary, "add", add)

    return arrange


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(capsys, signal_halfway, number, out):
    signal_halfway(number)
    before = sorted(Path().iterdir())
    with small_batches():
        try:
            status = run(capsys, "scan", "big.csv", "--out", out, "--save", "m.oddrow").status
        except SystemExit as ended:
            status = ended.code
    assert status == 128 + number and sorted(Path().iterdir()) == before


def test_a_killed_run_leaves_the_old_output():
    script = """
import os, signal
from oddrow.cli import main
from oddrow.pipeline.summary import Summary
from oddrow.tables.read.csv import blocks
blocks.BLOCK_BYTES, add = 2**14, Summary.add
Summary.add = lambda self, scan: os.kill(os.getpid(), signal.SIGKILL) if self.n_rows > 1500 else add(self, scan)
main(["score", "forest.oddrow", "big.csv", "--out", "out.csv"])
"""
    Path("out.csv").write_text("yesterday")
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert Path("out.csv").read_text() == "yesterday"
    assert [draft.stat().st_size > 0 for draft in Path().glob(".oddrow-*/*")] == [True]


@pytest.mark.parametrize(
    ("options", "work"),
    [("--method lof", "exact lof"), ("--method dbscan", "exact dbscan"), ("--entity id --time amount", "history")],
)
def test_work_on_the_whole_table_is_refused_if_it_cannot_fit(capsys, monkeypatch, options, work):
    monkeypatch.setattr(datasets, "usable_memory", lambda: 2**19)
    outcome = run(capsys, "scan", "big.csv", *options.split())
    assert f"{work} needs all of big.csv in memory" in outcome.mistake and len(outcome.err.splitlines()) == 1
    assert run(capsys, "scan", "big.csv", "--json").json["rows"] == ROWS


def test_progress_only_moves_forward_and_notes_come_once():
    class Heard(Listener):
        def advance(self, task, done, total):
            steps.setdefault(task, []).append(done / total)

        def note(self, text):
            notes.append(text)

    steps, notes = {}, []
    with Path("big.csv").open("a") as file:
        file.write("\n\n1,bakery,50,20,0\n")
    with small_batches(), listening(Heard()):
        oddrow.run("big.csv", model=fitted("forest"), top=3)
    assert list(steps) == ["Reading big.csv", "Going through the scores", "Scoring big.csv"]
    assert all(len(shares) > 4 and shares == sorted(shares) and shares[-1] == 1 for shares in steps.values())
    assert notes == ["big.csv: skipped 2 empty lines"]


def test_a_number_after_a_tab_is_written_as_it_came(capsys):
    pl.read_csv("big.csv").with_columns(amount="\t" + pl.col("amount").cast(str)).write_csv("tabs.csv")
    for command in ["scan"], ["score", "forest.oddrow"]:
        assert run(capsys, *command, "tabs.csv", "--out", "out.csv").status == 0
        assert pl.read_csv("out.csv", infer_schema=False)["amount"].str.starts_with("\t").all()


@pytest.mark.parametrize(("excess", "kept"), [(0, 0), (1, 1)])
def test_unlabelled_totals_are_known_by_the_sum_of_every_batch(capsys, table, excess, kept):
    last = table.clear(1).with_columns(amount=table["amount"].sum() + excess)
    pl.concat([table, last]).write_csv("summed.csv")
    (_, loaded), (_, streamed) = loaded_and_streamed(capsys, "score", "forest.oddrow", "summed.csv")
    assert loaded == streamed and pl.read_csv(streamed).height == ROWS + kept


@pytest.mark.parametrize("flag", ["--save", "--report"])
def test_only_out_replaces_a_table(capsys, flag):
    before = Path("big.parquet").read_bytes()
    assert "use --out" in run(capsys, "scan", "big.csv", flag, "big.parquet").mistake
    assert Path("big.parquet").read_bytes() == before
