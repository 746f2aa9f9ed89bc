import bz2
import gzip
import io
import lzma
import os
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from oddrow.errors import OddrowError
from oddrow.tables import sizes
from oddrow.tables.read.opening import read_table
from oddrow.tables.table import ReadOptions
from oddrow.tables.write.output import write_batches
from tests.tables.samples import as_csv, fitted, notes, payments, saved

FRAME = payments()
CLEAN = as_csv(FRAME)
HEADER, BODY = CLEAN.split("\n", 1)


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", data)
    return buffer.getvalue()


SPELLINGS = {
    "clean": CLEAN,
    "tabs": as_csv(FRAME, "\t"),
    "pipes": as_csv(FRAME, "|"),
    "german": as_csv(FRAME, ";", amount=lambda x: f"{german(x)} €", items=german, time="{:%d.%m.%Y %H:%M}".format),
    "accounting": as_csv(FRAME, amount=lambda x: f"(${-x:,})" if x < 0 else f"${x:,}", items="{:,}".format),
    "american": as_csv(FRAME, time="{:%m/%d/%y %I:%M %p}".format, online=lambda x: "Yes" if x else "No"),
    "british": as_csv(FRAME, time="{:%d/%m/%Y %H:%M:%S}".format, online=int),
    "month names": as_csv(FRAME, time="{:%a, %d %b %Y %H:%M:%S +0000}".format),
    "oracle": as_csv(FRAME, time=lambda x: f"{x:%d-%b-%y %I.%M.%S.000000000 %p}".upper()),
    "db2": as_csv(FRAME, time="{:%Y-%m-%d-%H.%M.%S.000000}".format),
    "sql server": as_csv(FRAME, time=lambda x: f"{x:%b} {x.day:2} {x:%Y %I:%M:%S:000%p}"),
    "sas": as_csv(FRAME, time=lambda x: f"{x:%d%b%Y:%H:%M:%S}".upper()),
    "java": as_csv(FRAME, time="{:%a %b %d %H:%M:%S CET %Y}".format),
    "finnish": as_csv(FRAME, ";", time=lambda x: f"{x.day}.{x.month}.{x.year} {x.hour}.{x:%M}", amount=german),
    "japanese": as_csv(FRAME, time=lambda x: f"{x.year}年{x.month}月{x.day}日 {x:%H:%M}"),
    "iso without marks": as_csv(FRAME, time="{:%Y%m%dT%H%M%S}".format),
    "case and spaces": as_csv(
        FRAME, header=lambda x: f" {x.upper()} ", shop=lambda x: f" {x.upper()}", amount=" {} ".format
    ),
    "reversed": as_csv(FRAME[:, ::-1]),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": as_csv(FRAME, "\t").encode("utf-16"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Payments, first quarter\nExported:,2024-04-01\n\n" + CLEAN,
    "padded title": "Payments,,,,,,\n,,,,,,\n" + CLEAN,
    "declared separator": "sep=;\n" + as_csv(FRAME, ";"),
    "units": f"{HEADER}\n,,$,pcs,,,\n{BODY}",
    "empty lines": "\n" + CLEAN.replace("\n", "\n\n", 5).replace("\n00030", "\n  \n00030") + ",,,,,,\n\n",
    "totals": CLEAN + f"Total,,{FRAME['amount'].sum():.2f},,,,\n",
    "totals with words": CLEAN + "Total,,5.00,60 payments,,,\n",
    "summary lines": CLEAN + "Closing balance,,5.00,,,,\nCount:,60\n",
    "unlabelled totals": CLEAN + f",,{FRAME['amount'].sum():.2f},,,,\n",
    "footer": CLEAN + "\n(60 rows affected)\n",
    "header again": CLEAN.replace("\n00030", f"\n{HEADER}\n00030"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "space before quote": CLEAN.replace(',"', ', "'),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    "json lines": FRAME.write_ndjson(),
    "json array": FRAME.write_json(),
}


@pytest.fixture(scope="module")
def trained():
    return fitted(FRAME)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_values_of_the_frame(spelling, trained, tmp_path):
    schema, expected = trained
    path = saved(tmp_path, SPELLINGS[spelling])
    assert_array_equal(fitted(path)[1], expected)
    assert_array_equal(schema.values(read_table(path, keep_text=True)), expected)
    assert read_table(path).cells([7, 2]).equals(read_table(path, keep_text=True).frame[[7, 2]])


@pytest.mark.parametrize(
    "convert",
    [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, pl.DataFrame.lazy, pl.DataFrame.to_dicts, pl.DataFrame.to_dict],
)
def test_tables_in_memory(convert, trained):
    assert_array_equal(fitted(convert(FRAME))[1], trained[1])


def test_results_come_back_in_the_callers_type():
    added = pl.DataFrame({"amount": np.arange(60.0)})
    original = FRAME.to_pandas().set_index("id")
    result = read_table(original).native(added, with_input=True)
    assert result.index.equals(original.index)
    assert result["amount_input"].equals(original["amount"])
    assert result["amount"].tolist() == list(range(60))
    assert read_table(FRAME.to_arrow()).native(added, with_input=True).column_names[2::5] == ["amount_input", "amount"]


def test_standard_input(monkeypatch, trained):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert_array_equal(fitted("-")[1], trained[1])


def test_a_workbook_with_a_cover_a_title_and_totals(tmp_path, trained):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("cover").write(0, 0, "Confidential")
        sheet = book.add_worksheet("payments")
        sheet.write(1, 1, "Payments")
        FRAME.write_excel(book, sheet, position="B4")
        sheet.write_row(64, 1, ["Total", None, 5.0])
    with notes() as heard:
        assert_array_equal(fitted(path)[1], trained[1])
    assert len(heard) == 3
    with pytest.raises(OddrowError, match="no sheet 'other'; it has 'cover', 'payments'"):
        read_table(path, ReadOptions(sheet="other"))


def test_numbers_beside_text_in_a_sheet_keep_their_digits(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["x", 1.25e-11, "#N/A ", 2.5, 0.1234567890123])
    assert_array_equal(fitted(path)[1][:, 0], [1.25e-11, np.nan, 2.5, 0.1234567890123])


@pytest.mark.parametrize(
    "text",
    [
        "shop,amount\nEsso,10.5\nShell,30\nTotal,20\n",
        "shop,amount\nEsso,10.5\nShell,3\nTotal Wine & More,200\n",
        "shop,town,amount\nEsso,Rome,10.5\nShell,Bonn,30\nTotal,Lyon,\n",
        "shop,town,amount\nEsso,Rome,10.5\nShell,Bonn,30\nTotal,,12.5\n",
        "id,amount\nT1,10.5\nT2,30\nT3,\n",
        "name,amount\nAl Bo,10.5\nCy Do,30\nEd Fu,\n",
        "id,amount\nT1,10.5\nT2,30\n,7\n",
        "shop,amount\nEsso,pending\nEsso,30\nShell,7\n",
        "Sensor 1,Sensor 2\n1.5,2\n3,4\n5,6\n",
        "item,Jan 2024,Feb 2024\na,1,2\nb,3,4\nc,5,6\n",
        "country,2019,2020\na,1,2\nb,3,4\nc,5,6\n",
        "0,1,2\n1.5,2,3\n4,5,6\n7,8,9\n",
        ",a,b\n0,2,3\n1,5,6\n2,8,9\n",
        "1.5,2\n3,4\n5,6\n",
        "a b\n1.5 2\n3 4\n5 6\n",
        "amount\n1,5\n2,25\n3\n",
        'size,price\n12" pizza,9\n14" pizza,11\nsalad,5\n',
        'note,price\n"two\nlines",9\n"a, ""b""",11\nplain,5\n',
    ],
)
def test_no_row_of_data_is_taken_for_something_else(text, tmp_path):
    table = read_table(saved(tmp_path, text))
    assert table.n_rows == 3
    assert table.cells([1]).equals(table.cells()[1])


def test_types_come_from_the_whole_column(tmp_path):
    rows = "".join(f"{row % 7},{row % 5}.5,{'padding' * 3}\n" for row in range(30_000))
    _, values = fitted(saved(tmp_path, f'a,b,c\n{rows}1.75,"1,234.5",x\n3,NA,x\n'))
    assert_array_equal(values[-2:, :2], [[1.75, 1234.5], [3, np.nan]])


def test_a_few_cells_of_a_parsed_file_come_back_as_typed(tmp_path):
    text = "Title\r\na,b\r\n" + "".join(f'{row}.50,"x{row}"\r\n\r\n' for row in range(40))
    for content in (text, text.replace("x1", "x\n1")):
        assert read_table(saved(tmp_path, content)).cells([39, 0, 39]).rows() == [
            ("39.50", "x39"),
            ("0.50", "x0"),
            ("39.50", "x39"),
        ]


def test_json_with_nested_objects_and_pythons_nan(tmp_path):
    schema, values = fitted(saved(tmp_path, '{"a": {"b": 1.5}, "c": NaN}\n\n{"c": 2.5, "tags": [1]}\n'))
    assert schema.names == ["a.b", "c"]
    assert_array_equal(values, [[1.5, np.nan], [np.nan, 2.5]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (HEADER, "header but no rows"),
        (CLEAN + "1,2,3,4,5,6,7,8\n", "line 62: 8 fields where the header has 7"),
        (CLEAN.replace("\n00030,", "\n"), "line 32: 6 fields"),
        (CLEAN + '1,2,3,4,5,6,"open\n', "line 62: a quoted cell"),
        (gzip.compress(CLEAN.encode())[:-30], "cannot read .* check that it is whole"),
        (b"PAR1" + bytes(50), "as Parquet"),
        (bytes(range(256)) * 4, "not text"),
        ('{"a": 1}\n{"a": \n', "line 2: not JSON"),
        ("a," * 20_001 + "\n", "limit is 20,000"),
        ("a,b\n1," + "x" * (2**20 + 1) + "\n", "limit of 1 MB a cell"),
        ("a,b\n" + "1,x\n" * 200 + "1," + "x" * (2**20 + 1) + "\n", "limit of 1 MB a cell"),
        (gzip.compress(b"x" * 2**26, 1), "16 MB a line"),
    ],
    ids=range(14),
)
def test_bad_files_are_refused_in_one_line(content, message, tmp_path):
    with pytest.raises(OddrowError, match=message) as refusal:
        read_table(saved(tmp_path, content))
    assert "table.csv" in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_what_would_not_fit_in_memory_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(sizes, "usable_memory", lambda: 10**8)
    with xlsxwriter.Workbook(sheet := tmp_path / "far.xlsx") as book:
        cells = book.add_worksheet()
        cells.write("A1", 1)
        cells.write("XFD1048576", 1)
    pl.select(x=pl.repeat(1.0, 10**7)).write_parquet(parquet := tmp_path / "long.parquet")
    packed = saved(tmp_path, gzip.compress(b"a,b\n" + b"1000000.5,2000000.5\n" * 2 * 10**6, 1))
    padded = saved(tmp_path, pl.DataFrame(np.full((300, 60), 1.5)).write_csv() + "\n" * 10**6, "padded.csv")
    keys = saved(tmp_path, "".join(f'{{"key {row}": 1}}\n' for row in range(5000)), "keys.jsonl")
    for path in packed, padded, keys, sheet, parquet:
        with pytest.raises(OddrowError, match="unpacks to about"):
            read_table(path)


def test_a_file_that_changes_is_not_mixed_with_its_old_scores(tmp_path):
    table = read_table(saved(tmp_path, CLEAN))
    saved(tmp_path, CLEAN[:-100])
    with pytest.raises(OddrowError, match="changed while"):
        table.cells()


@pytest.mark.parametrize(("name", "expected"), [("amount", "amount"), (None, "x0")])
def test_a_series_is_a_table_of_one_column(name, expected):
    import pandas as pd

    added = pl.DataFrame({"score": [1, 2]})
    result = read_table(pd.Series([1.5, 2.5], ["a", "b"], name=name)).native(added, with_input=True)
    assert result.to_dict() == {expected: {"a": 1.5, "b": 2.5}, "score": {"a": 1, "b": 2}}
    assert read_table(pl.Series(name, [1.5, 2.5])).frame.equals(pl.DataFrame({expected: [1.5, 2.5]}))


def test_zstandard_is_read_and_a_cut_one_refused(trained, tmp_path):
    import pyarrow as pa

    packed = pa.compress(CLEAN.encode("cp1252"), "zstd", asbytes=True)
    assert_array_equal(trained[0].values(read_table(saved(tmp_path, packed))), trained[1])
    for damaged in packed[:-20], packed[:4] + bytes(range(200, 256)):
        with pytest.raises(OddrowError, match="check that it is whole"):
            read_table(saved(tmp_path, damaged))


def test_a_web_page_named_like_a_workbook_is_refused(tmp_path):
    path = saved(tmp_path, "<html><table>\n" + "<tr><td>1</td><td>2</td></tr>\n" * 30, "statement.xls")
    with pytest.raises(OddrowError, match="is HTML or XML"):
        read_table(path)


@pytest.mark.parametrize("form", ["{}", "[{}]"])
def test_json_with_ever_new_keys_meets_the_column_limit(form, tmp_path):
    records = ("," if "[" in form else "\n").join(f'{{"amount": 1, "key {row}": 1}}' for row in range(25_000))
    with pytest.raises(OddrowError, match="25,001 columns and the limit is 20,000"):
        read_table(saved(tmp_path, form.format(records)))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take only Unicode names")
@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_a_file_name_in_latin_1(ending, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9." + ending.encode())
    write_batches(path, [(read_table(FRAME), pl.DataFrame({"n": range(60)}))])
    assert read_table(path).cells([3])["id"].item() == "00003"


def test_closed_standard_streams(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    monkeypatch.setattr(sys, "stdout", None)
    with pytest.raises(OddrowError, match="input is closed"):
        read_table("-")
    with pytest.raises(OddrowError, match="output is closed"):
        write_batches("-", [])
