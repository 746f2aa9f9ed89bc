"""Folders, patterns, lists and file objects."""

import gc
import gzip
import io
import tempfile

import polars as pl
import pytest

import oddrow
from oddrow.columns.results import RESULT_COLUMNS
from oddrow.errors import OddrowError
from oddrow.pipeline import datasets
from oddrow.tables.read import joined
from oddrow.tables.read.opening import open_source, read_table
from tests.cli.running import run
from tests.tables.samples import plain_ledger

ROWS = plain_ledger()
TEXT = ROWS.cast(pl.String)


@pytest.fixture
def months(tmp_path):
    """The same table, as three systems would save a third each."""
    (folder := tmp_path / "months").mkdir()
    ROWS[:100].write_csv(folder / "1.csv")
    german = ROWS[100:200].select(Amount="amount", N="n", Shop="shop").write_csv(separator=";", decimal_comma=True)
    (folder / "2.csv").write_text(f"Umsätze\n\n{german}", encoding="cp1252")
    (folder / "3.tsv.gz").write_bytes(gzip.compress(ROWS[200:].write_csv(separator="\t").encode()))
    return folder


def written(folder, *texts):
    for place, text in enumerate(texts):
        (folder / f"{place}.csv").write_text(text)
    return folder


def test_a_folder_a_pattern_and_a_list_give_the_whole_table(months):
    expected, files = oddrow.scan(ROWS), sorted(months.iterdir())
    for source in months, f"{months}/*", files, (io.BytesIO(files[0].read_bytes()), str(months / "[23].*")):
        assert oddrow.scan(source).equals(expected)
    assert read_table(files[::-1]).frame["n"][0] == "200"


def test_the_commands_take_several_files_loaded_or_streamed(months, tmp_path, capsys, monkeypatch):
    files, model, out = sorted(months.iterdir()), tmp_path / "m.oddrow", tmp_path / "out.parquet"
    expected = oddrow.scan(ROWS)
    monkeypatch.setattr(joined, "BATCH_CELLS", 200)
    monkeypatch.setattr(datasets, "LOADED_BYTES", 0)
    for command in ("scan", *files, "--save", model), ("score", model, months):
        assert run(capsys, *command, "--out", out, "--json").json["rows"] == 300
        assert pl.read_parquet(out).select(*ROWS.columns, "is_anomaly").equals(expected[[*ROWS.columns, "is_anomaly"]])
    assert run(capsys, "audit", *files, "--json").json["rows"] == 300
    assert "is an input" in run(capsys, "scan", months, "--out", files[1]).mistake
    assert "twice" in run(capsys, "scan", months, files[0]).mistake


def test_a_figure_with_two_readings_follows_its_own_file(tmp_path):
    english, german = 'id,eur\nA,1.234\nB,"1,234"\nC,2.5\n', "id;eur\n1.100;1.234\nE;1,234\nF;2,5\n"
    table = read_table(written(tmp_path, english, german, "id;eur\nG;1.234\nH;7\n"))
    assert table.frame["eur"].to_list() == ["1.234", "1,234", "2.5", "1,234", "1.234", "2.5", "1,234", "7"]
    assert table.frame["id"][3] == "1.100" and table.origin.options.decimal == "."
    (tmp_path / "1.csv").unlink()
    with pytest.raises(OddrowError, match=r"2\.csv, column 'eur', row 1: '1\.234' may have a decimal mark"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("day,sum\n31/01/2024,1\n", "only one of .*0.csv and .*1.csv has a column 'eur'"),
        ("day,eur,eur\n31/01/2024,1,2\n", "has a column 'eur_3'"),
        ("31/01/2024,1\n30/01/2024,2\n", "has a column 'day'"),
        ("day,eur\n01/31/2024,1\n", "0.csv has the day first and .*1.csv the month"),
    ],
)
def test_files_that_cannot_be_one_table_are_named(tmp_path, second, cause):
    with pytest.raises(OddrowError, match=cause):
        read_table(written(tmp_path, "day,eur\n31/01/2024,1\n01/02/2024,2\n", second))


def test_all_that_is_left_out_is_in_a_note_and_a_cell_is_placed_in_its_file(tmp_path):
    text = "shop,eur\na,1.5\nb,2.5\nc,3.5\nTotal,7.5\n"
    written(tmp_path, "shop,eur\n", text, "", text, text)
    for name in "README.md", "_SUCCESS", "~$open.csv":
        (tmp_path / name).write_text("no table")
    table = read_table(tmp_path)
    assert table.frame["shop"].to_list() == list("abc" * 3)
    read, other, empty, totals = table.origin.notes
    assert (read, empty) == ("read 5 files", "passed over 1 empty file") and "'README.md'" in other
    assert "1.csv: skipped 1 row of totals" in totals and totals.endswith("likewise in 2 more files")
    assert table.where("eur", 4) == f"{tmp_path / '3.csv'}, column 'eur', row 2"


def test_partitions_give_columns_and_formats_may_be_mixed(tmp_path):
    for code, rows in ("00501", ROWS[:100]), ("10001", ROWS[100:]):
        (tmp_path / f"zip={code}").mkdir()
        rows.write_csv(tmp_path / f"zip={code}/part.csv")
    assert read_table(tmp_path).frame.equals(TEXT.with_columns(zip=pl.Series(["00501"] * 100 + ["10001"] * 200)))
    ROWS[100:].write_excel(book := tmp_path / "rest.xlsx")
    assert oddrow.scan([tmp_path / "zip=00501/part.csv", book])[list(RESULT_COLUMNS)].equals(
        oddrow.scan(ROWS)[list(RESULT_COLUMNS)]
    )


def test_a_file_object_is_read_from_where_it_stands_and_leaves_no_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    text = ROWS.write_csv().replace("shop", "café")
    ROWS.write_parquet(parquet := io.BytesIO())
    with pytest.raises(OddrowError, match=r"seek\(0\)"):
        read_table(parquet)
    parquet.seek(0)
    assert pl.concat(open_source(parquet).frames()).equals(ROWS)
    unpacking = gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(text.encode())))
    for file in io.StringIO(text), io.BytesIO(text.encode("utf-16")), unpacking:
        table = read_table(file)
        gc.collect()
        assert table.columns[1] == "café" and table.cells([299]).row(0) == ("299", "café 5", "9000.25")
        assert not file.closed
    del table
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_model_goes_through_a_file_object_as_through_a_path(tmp_path):
    detector = oddrow.Detector("forest").fit(ROWS)
    detector.save(file := io.BytesIO())
    file.seek(0)
    assert oddrow.load(file).scan(ROWS).equals(detector.scan(ROWS))
    with pytest.raises(OddrowError, match="'wb'"):
        detector.save(io.StringIO())
    with pytest.raises(OddrowError, match="'rb'"):
        oddrow.load(io.StringIO("text"))
