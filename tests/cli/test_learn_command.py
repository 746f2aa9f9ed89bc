import datetime

import numpy as np
import openpyxl
import polars as pl
import pytest

import oddrow
from tests.cli.running import run
from tests.feedback.ledger import ledger, scheme, with_amount
from tests.pipeline.test_routes import small_limits
from tests.tables.libreoffice import needs_libreoffice, reviewed_in_calc

ROWS = pl.concat([ledger(), with_amount(ledger(5, seed=3), 4000)]).rename({"channel": "Note"})
VERDICTS = {"B2": "confirmed", "B3": "fine", "B4": "fine", "B5": "unsure", "B9": "confirmed"}


@pytest.fixture
def scan(tmp_path, monkeypatch, capsys):
    """Scans ``ROWS`` as a German export, with one unreadable cell, and gives the workbook's first sheet."""
    monkeypatch.chdir(tmp_path)
    text = ROWS.fill_nan(None).write_csv(separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M")
    (tmp_path / "ledger.csv").write_text(text.replace(";800,0;", ";see memo;", 1).replace(";800;", ";see memo;", 1))

    def scanned(*options):
        outcome = run(
            capsys, "scan", "ledger.csv", "--top", 12, "--workbook", "review.xlsx", "--save", "m.oddrow", *options
        )
        assert outcome.status == 0, outcome.err
        return openpyxl.load_workbook("review.xlsx")

    return scanned


def test_the_workbook_lists_the_flagged_rows_best_first(scan):
    book = scan("--out", "all.parquet")
    header, *rows = book.worksheets[0].values
    expected = pl.read_parquet("all.parquet").with_row_index(offset=1).filter("is_anomaly")
    expected = expected.sort("anomaly_score", descending=True, maintain_order=True)
    assert header[:5] == ("rank", "verdict", "note", "row", "reason") and "Note_input" in header
    assert [row[3:5] for row in rows] == expected["index", "reason"].rows()
    assert all(isinstance(row[5], datetime.datetime) and row[9] == ROWS["amount"][row[3] - 1] for row in rows)
    assert "see memo" in [row[10] for row in rows]
    marked = [header[cell.column - 1] for row in book.worksheets[0].iter_rows(2) for cell in row if cell.fill.fill_type]
    assert marked == expected["top_column"].replace("Note", "Note_input").to_list()
    assert {("file", "ledger.csv"), ("rows", len(ROWS)), ("flagged", len(rows))} <= set(book["run"].values)


@needs_libreoffice
def test_a_workbook_from_libreoffice_teaches_what_the_whole_table_would(scan, tmp_path, capsys):
    sheet = scan("--entity", "card_id", "--time", "when").worksheets[0]
    reviewed = reviewed_in_calc(tmp_path / "review.xlsx", VERDICTS, sort_by=5)
    learned = run(capsys, "learn", "m.oddrow", reviewed, "--save", "taught.oddrow", "--json").json
    assert (learned["confirmed"], learned["fine"]) == (2, 2)
    verdicts = np.full(len(ROWS), None)
    for cell, word in VERDICTS.items():
        verdicts[sheet[f"D{cell[1:]}"].value - 1] = word
    expected = oddrow.load("m.oddrow").learn("ledger.csv", verdicts)
    assert np.allclose(oddrow.load("taught.oddrow").anomaly_score(ROWS), expected.anomaly_score(ROWS), atol=0.01)
    assert oddrow.load("taught.oddrow").learn("ledger.csv", verdicts).fitted_.n_verdicts == 4


def test_files_are_rounds_and_mistakes_leave_no_model(scan, tmp_path, capsys):
    book = scan()
    assert "has no verdict yet" in run(capsys, "learn", "m.oddrow", "review.xlsx", "--save", "new.oddrow").mistake
    for name, word in ("first", "confirmed"), ("second", "fine"), ("typo", "fien"):
        book.worksheets[0]["B3"] = word
        book.save(f"{name}.xlsx")
    mistake = run(capsys, "learn", "m.oddrow", "first.xlsx", "typo.xlsx", "--save", "new.oddrow").mistake
    assert "typo.xlsx, sheet 'review', cell B3: 'fien' is not a verdict" in mistake
    assert "it is an input" in run(capsys, "learn", "m.oddrow", "first.xlsx", "--save", "m.oddrow").mistake
    assert "in .xlsx" in run(capsys, "scan", "ledger.csv", "--workbook", "review.csv").mistake
    assert not (tmp_path / "new.oddrow").exists()
    outcome = run(capsys, "learn", "m.oddrow", "first.xlsx", "second.xlsx", "--save", "new.oddrow")
    assert "Learned from 1 verdict: 0 confirmed, 1 fine." in outcome.out
    assert "taught 1 verdict" in run(capsys, "score", "new.oddrow", "ledger.csv").out


def test_a_workbook_without_flagged_rows_still_opens(scan, capsys):
    scan()
    ROWS[:50].write_parquet("quiet.parquet")
    assert run(capsys, "score", "m.oddrow", "quiet.parquet", "--threshold", 1e9, "--workbook", "none.xlsx").status == 0
    assert openpyxl.load_workbook("none.xlsx").worksheets[0].max_row == 1


def test_evaluate_simulates_a_review_and_plots_it(tmp_path, capsys):
    rows = ledger()
    rows.with_columns(known=scheme(rows)).write_parquet(path := tmp_path / "labelled.parquet")
    options = "--label", "known", "--method", "auto", "--review", 95, "--plots", tmp_path, "--plot-format", "svg"
    review = run(capsys, "evaluate", path, *options, "--json").json["review"]
    first = np.argsort(-oddrow.Detector(label="known").fit(path).anomaly_score(rows), kind="stable")[:95]
    assert review["finds_without_learning"] == np.cumsum(scheme(rows)[first]).tolist()
    assert len(review["finds"]) == 95 and review["finds"][-1] > 3 * review["finds_without_learning"][-1]
    assert f"learning after every 10: {review['finds'][-1]}" in (tmp_path / "review.svg").read_text()


def test_a_taught_model_streams_to_the_same_rows_and_workbook(scan, capsys):
    scan()
    newcomer = ROWS[:1].with_columns(vendor=pl.lit("Newco"))
    oddrow.load("m.oddrow").learn(pl.concat([newcomer, ROWS[-2:]]), [1, 0, 1]).save("taught.oddrow")
    for name in "loaded", "streamed":
        with small_limits(streamed=name == "streamed"):
            outputs = "--out", f"{name}.csv", "--workbook", f"{name}.xlsx"
            assert run(capsys, "score", "taught.oddrow", "ledger.csv", "--top", 40, *outputs).status == 0
    assert pl.read_csv("loaded.csv", infer_schema=False).equals(pl.read_csv("streamed.csv", infer_schema=False))
    loaded, streamed = (list(openpyxl.load_workbook(f"{name}.xlsx").active.values) for name in ("loaded", "streamed"))
    assert loaded == streamed and len(loaded) > 40


def test_every_kind_of_cell_comes_back_from_the_workbook_as_the_same_row(tmp_path):
    random, n_rows = np.random.default_rng(0), 200
    seconds, sums = random.integers(1_710_000_000, 1_720_000_000, n_rows), random.lognormal(6, 1, n_rows)
    moments = [datetime.datetime.fromtimestamp(one, datetime.UTC) for one in seconds.tolist()]
    rows = {
        "zoned": [f"{one:%Y-%m-%dT%H:%M:%S}+02:00" for one in moments],
        "timestamp": seconds,
        "day": [f"{one:%d %b %Y}" for one in moments],
        "clock": [f"{one:%H:%M}" for one in moments],
        "price": [f"${one:,.2f}" for one in sums],
        "paid": [f"{sign}{one:.2f}" for sign, one in zip(random.choice(["$", "€"], n_rows), sums[::-1], strict=True)],
        "share": [f"{one:.1f}%" for one in random.uniform(0, 99, n_rows)],
        "ratio": random.normal(size=n_rows),
        "zip": random.choice(["00501", "02134", "90210"], n_rows),
        "verdict": random.choice(["guilty", "acquitted", "=1+1"], n_rows),
    }
    pl.DataFrame(rows).write_csv(table := tmp_path / "rows.csv")
    detector = oddrow.run(table, rate=1.0, workbook=tmp_path / "review.xlsx").detector
    book = openpyxl.load_workbook(tmp_path / "review.xlsx")
    for (cell,) in book.active["B2:B201"]:
        cell.value = "confirmed"
    book.save(tmp_path / "review.xlsx")
    assert detector.learn(tmp_path / "review.xlsx").learn(table, [0] * n_rows).fitted_.n_verdicts == n_rows
