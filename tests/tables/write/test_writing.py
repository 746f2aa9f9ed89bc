import contextlib
import csv
import datetime
import io
import os
import re
import subprocess
import sys

import openpyxl
import polars as pl
import pytest

import oddrow
from oddrow.errors import OddrowError
from oddrow.tables.read.csv import blocks
from oddrow.tables.read.opening import open_source, read_table
from oddrow.tables.write.atomic import replacing
from oddrow.tables.write.output import check_table_output, write_batches
from oddrow.text.escaping import printable
from tests.tables.samples import saved

TEXT = 'id,big,amount,n,note,note,\n007,9007199254740993,1.50,1," a, ""b""\nc",x,\n008,9007199254740995,-2e-03,2,é,,\n'
FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =1", "\t=1", "-1+HYPERLINK(1)"]
HARMLESS = ["-5", "-1,234.50", "+3e-4", "-$5", "-5 €", "-5%", "-", "a=b", "<r><t>x</t></r>", "http://example.com"]


def written(source, path):
    table = read_table(source)
    write_batches(path, [(table, pl.DataFrame({"score": [0.5] * table.n_rows}))], table.paths)
    return path


def test_csv_keeps_every_cell_and_header_as_typed(tmp_path):
    output = written(saved(tmp_path, TEXT), tmp_path / "out.csv").read_text("utf-8")
    assert [row[:-1] for row in csv.reader(io.StringIO(output))] == list(csv.reader(io.StringIO(TEXT)))


@pytest.mark.parametrize("name", ["out.tsv", "out.csv.gz"])
def test_other_text_formats(name, tmp_path):
    source = saved(tmp_path, TEXT.encode("cp1252"))
    assert read_table(written(source, tmp_path / name)).cells().drop("score").equals(read_table(source).cells())


def test_standard_output(tmp_path, capsys, monkeypatch):
    written({"x": ["=1"]}, "-")
    assert capsys.readouterr().out == "x,score\n'=1,0.5\n"
    monkeypatch.setattr(sys, "stdout", io.StringIO())  # as in a notebook
    assert written({"x": [1]}, tmp_path / "out.csv").read_text() == "x,score\n1,0.5\n"


def test_typed_formats_get_numbers_but_keep_ids_as_text(tmp_path):
    source, expected = saved(tmp_path, TEXT), ("007", "9007199254740993", 1.5, 1)
    assert pl.read_parquet(written(source, tmp_path / "out.parquet")).row(0)[:4] == expected
    assert list(openpyxl.load_workbook(written(source, tmp_path / "out.xlsx")).active.values)[1][:4] == expected
    assert read_table(source).native(pl.DataFrame({"score": [1, 2]}), with_input=True).row(0)[:4] == expected


def test_formulas_stay_text_and_negative_numbers_stay_numbers(tmp_path):
    frame = pl.DataFrame({"=header": FORMULAS + HARMLESS}, schema={"=header": pl.Categorical})
    with written(frame, tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        assert [row[0] for row in csv.reader(file)] == [f"'{cell}" for cell in ("=header", *FORMULAS)] + HARMLESS
    column = openpyxl.load_workbook(written(frame, tmp_path / "out.xlsx")).active["A"]
    assert [(cell.value, cell.data_type) for cell in column] == [
        (text, "s") for text in ("=header", *FORMULAS, *HARMLESS)
    ]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_types_that_a_cell_cannot_hold(name, tmp_path):
    cells = [[1, 2], b"\x01", datetime.timedelta(days=1), 2**60 + 1]
    frame = pl.DataFrame({name: [cell] for name, cell in zip("abcd", cells, strict=True)})
    assert read_table(written(frame, tmp_path / name)).cells().row(0)[:4] == ("[1, 2]", "01", "P1D", str(2**60 + 1))


def test_the_input_is_never_overwritten(tmp_path):
    source = saved(tmp_path, TEXT)
    (tmp_path / "link.csv").symlink_to(source)
    os.link(source, tmp_path / "hard.csv")
    for name in ("table.csv", "link.csv", "hard.csv"):
        with pytest.raises(OddrowError, match="it is an input"):
            written(source, tmp_path / name)
    assert source.read_text("utf-8") == TEXT


@pytest.mark.parametrize(
    ("name", "message"),
    [("no/out.csv", "no folder"), ("", "is a folder"), ("out.doc", "end its name in"), ("out.xlsx", "a sheet holds")],
)
def test_impossible_outputs_are_refused_before_the_work(name, message, tmp_path):
    with pytest.raises(OddrowError, match=message):
        check_table_output(tmp_path / name, n_rows=2_000_000)


def test_replacing_keeps_permissions(tmp_path):
    path = saved(tmp_path, "old")
    path.chmod(0o600)
    with replacing(path) as draft:
        draft.write_text("new")
        assert path.read_text() == "old"
    assert (path.read_text(), path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == ("new", 0o600, [path])


FULL_DISK = """
import resource, sys, numpy, polars
from oddrow.errors import OddrowError
from oddrow.tables.read.opening import read_table
from oddrow.tables.write.output import write_batches
table = read_table(numpy.random.default_rng(0).random((5000, 3)))
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
for name in ("out.csv", "out.csv.gz", "out.parquet", "out.xlsx"):
    try:
        write_batches(f"{sys.argv[1]}/{name}", [(table, polars.DataFrame({"n": range(5000)}))])
    except OddrowError as error:
        print(error)
"""


def test_a_full_disk_leaves_nothing(tmp_path):
    run = subprocess.run([sys.executable, "-c", FULL_DISK, tmp_path], capture_output=True, text=True, check=True)
    assert [line.startswith("cannot write") for line in run.stdout.splitlines()] == [True] * 4
    assert (run.stderr, list(tmp_path.iterdir())) == ("", [])


def test_control_characters_are_spelled_out():
    assert printable("a\x1b[2J\n\u202eé") == "a\\x1b[2J\\n\\u202eé"
    assert printable("abcdef", 4) == "abc…"


def test_standard_output_may_be_a_text_stream_as_in_a_notebook(tmp_path):
    with contextlib.redirect_stdout(io.StringIO()) as screen:
        written(saved(tmp_path, "shop,n\nCafé,1\n"), "-")
    assert screen.getvalue() == "shop,n,score\nCafé,1,0.5\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("separator", [",", ";"])
def test_lines_copied_from_batches_equal_cells_joined_again(tmp_path, monkeypatch, separator, line_end):
    odd = {100: "=1+1", 200: '"a,b"', 300: " spaced\u2028 ", 350: "-5", 400: "a,b" if separator == ";" else "a;b"}
    lines = [separator.join([odd.get(row, "plain"), f"{row}.50", ""]) for row in range(600)]
    lines.insert(500, "")
    path = saved(tmp_path, line_end.join([separator.join(["memo", "amount", "spare"]), *lines]))
    reasons = pl.DataFrame({"reason": ['1,000 is "odd"', None, "=x", ""] * 150})
    write_batches(tmp_path / "whole.csv", [(read_table(path), reasons)])

    monkeypatch.setattr(blocks, "BLOCK_BYTES", 500)
    batches = list(open_source(path).batches())
    write_batches(tmp_path / "parts.csv", ((one, reasons.slice(one.first_row, one.n_rows)) for one in batches))
    assert any(one.lines for one in batches)
    assert (tmp_path / "parts.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_python_gets_times_and_booleans_typed_but_files_keep_their_spelling(tmp_path):
    moment = datetime.datetime(2024, 1, 31, 14, 5, 0, 250_001)
    typed = {
        "31.01.2024": moment.date(),
        "2024-01-31 14:05:00.250001": moment,
        "2024-01-31T16:05:00.250001+02:00": moment.replace(tzinfo=datetime.UTC),
        "2:05 PM": datetime.time(14, 5),
        "Yes": True,
        "FALSE": False,
    }
    kept = ["01/02/2024", "2024-01-31 14:05:00.123456789", "2024-01-31 14:05 EST", "F", "1.2.10"]
    cells = [*typed, *kept]
    rows = [[f"v{place}" for place in range(len(cells) + 1)], [*cells, "2024-01-31"], [""] * len(cells) + ["soon"]]
    source = saved(tmp_path, "".join(",".join(row) + "\n" for row in [*rows, rows[1], rows[1]]))
    result = read_table(source).native(pl.DataFrame({"score": range(4)}), with_input=True)
    assert result.row(0) == (*typed.values(), *kept, "2024-01-31", 0) and result.row(1)[-3:] == (None, "soon", 1)
    assert pl.read_parquet(written(source, tmp_path / "out.parquet")).row(0)[: len(cells)] == tuple(cells)


def test_a_time_that_seconds_cannot_hold_exactly_stays_text(tmp_path):
    ends = ["2024-01-31 10:00:00.000001", "9999-12-31 23:59:59.999999"]
    table = read_table(saved(tmp_path, "valid to,amount\n" + "".join(f"{end},1.5\n" for end in ends)))
    assert table.native(pl.DataFrame({"score": [1, 2]}), with_input=True)["valid to"].to_list() == ends


@pytest.mark.parametrize("cell", ["08.06.2024 14.05.00", "08-JUN-24 02.05.00.000000 PM", "20240608T140500"])
def test_a_time_of_day_without_colons_is_kept(tmp_path, cell):
    result = oddrow.scan(saved(tmp_path, "when,x\n" + "".join(f"{cell},{row}.5\n" for row in range(5))))
    assert result["when"][0] == datetime.datetime(2024, 6, 8, 14, 5)


def test_no_formula_appears_where_a_spreadsheet_expects_semicolons(tmp_path):
    risky, harmless = ["x;=1+1;y", "x; @A1", "x\n=1", 'x;"=1'], ["a;-5;b", "a;b", "a - b"]
    source, out = saved(tmp_path, pl.DataFrame({"memo": risky + harmless, "n": 1.5}).write_csv()), tmp_path / "out.csv"
    assert not any(
        cell.lstrip('" ').startswith(("=", "@")) for cell in re.split("[;\n]", written(source, out).read_text())
    )
    assert read_table(out).cells()["memo"].to_list()[-3:] == harmless
    bare = saved(tmp_path, "memo,n\nx;=1+1;y,1.5\nplain,2.5\n")
    write_batches(out, ((batch, pl.DataFrame({"s": [1, 2]})) for batch in open_source(bare).batches()))
    assert "x;'=1+1;y,1.5" in out.read_text()
