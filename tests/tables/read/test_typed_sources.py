import datetime
import warnings

import deltalake
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oddrow.errors import OddrowError
from oddrow.tables.read.opening import open_source, read_table
from tests.tables.samples import fitted, notes

ROWS = pl.DataFrame({"n": range(10), "amount": np.arange(10) + 0.5})


def test_formulas_without_saved_results_get_a_note(tmp_path):
    sheet = openpyxl.Workbook().active
    for row in [["shop", "net", "gross"], *(["Fuel", n + 0.5, f"=B{n}*1.2"] for n in range(2, 7))]:
        sheet.append(row)
    sheet.parent.save(tmp_path / "book.xlsx")
    with notes() as heard:
        read_table(tmp_path / "book.xlsx")
    assert "5 formulas have no saved result and are read as empty (from cell C2)" in heard[0]


def test_merged_cells_errors_and_durations_in_a_sheet(tmp_path):
    sheet = openpyxl.Workbook().active
    sheet.append([None, "shop", "bill", "taken", "tax", "day"])
    for row in range(4):
        sheet.append(
            [None, f"shop {row}", 10.5 + row, datetime.timedelta(hours=30 * row), 0.5, datetime.date(2024, 1, 9)]
        )
    sheet["D4"], sheet["E3"], sheet["F5"] = "pending", "#SPILL!", datetime.datetime(2024, 1, 9, 5)
    sheet["E3"].data_type = "e"
    sheet.merge_cells("B2:B4")
    sheet.merge_cells("C2:C3")
    sheet.parent.save(tmp_path / "book.xlsx")
    with notes() as heard:
        frame = read_table(tmp_path / "book.xlsx").frame
    assert frame["shop"].to_list() == ["shop 0"] * 3 + ["shop 3"] and "2 cells merged" in heard[0]
    assert frame["bill"].to_list() == [10.5, None, 12.5, 13.5]
    assert frame["taken"].to_list() == ["0", "108000", "pending", "324000"]
    sheet["D4"] = datetime.timedelta(hours=1)
    sheet.parent.save(tmp_path / "book.xlsx")
    assert read_table(tmp_path / "book.xlsx").column("taken").to_list() == [0, 108_000, 3600, 324_000]
    assert frame["tax"][1] == "#SPILL!" and frame["day"].dt.hour().to_list() == [0, 0, 0, 5]


@pytest.mark.parametrize("is_old", [True, False])
@pytest.mark.parametrize("store_schema", [True, False])
def test_int96_times_are_moments_of_any_year_and_no_others_are(is_old, store_schema, tmp_path):
    times = [datetime.datetime(2024, 1, 13, 10), datetime.datetime(9999 if is_old else 2200, 12, 31)]
    table = pa.table({"to": pa.array(times, pa.timestamp("us" if is_old else "ns"))})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=is_old, store_schema=store_schema)
    zone = datetime.UTC if is_old else None
    assert read_table(tmp_path / "t.parquet").frame["to"].to_list() == [time.replace(tzinfo=zone) for time in times]


def test_folder_names_below_the_one_named_are_columns_as_typed(tmp_path):
    for zip_code, city in ("00501", "A%2FB"), ("10001", "__HIVE_DEFAULT_PARTITION__"):
        (folder := tmp_path / "env=test" / "rows" / f"zip={zip_code}" / f"city={city}" / "year=2024").mkdir(
            parents=True
        )
        ROWS[:1].write_parquet(folder / "part.parquet")
    assert read_table(tmp_path / "env=test" / "rows").frame.rows() == [
        (0, 0.5, "00501", "A/B", 2024),
        (0, 0.5, "10001", None, 2024),
    ]


def test_a_delta_table_gives_its_current_rows_and_its_files_are_not_read_past_the_log(tmp_path):
    deltalake.write_deltalake(folder := tmp_path / "table", ROWS.to_arrow())
    deltalake.DeltaTable(folder).delete("n < 3")
    assert read_table(folder).frame.equals(ROWS[3:]) and pl.concat(open_source(folder).frames()).equals(ROWS[3:])
    for around in tmp_path, folder / "*.parquet":
        with pytest.raises(OddrowError, match="is a Delta table"):
            read_table(around)


def test_a_struct_gives_the_same_columns_by_every_route(tmp_path):
    nested = ROWS.select(paid=pl.struct("amount", by=pl.struct("n")))
    nested.write_parquet(tmp_path / "t.parquet")
    nested.write_ndjson(tmp_path / "t.jsonl")
    added = pl.DataFrame({"score": range(10)})
    for source in nested, nested.to_arrow(), tmp_path / "t.parquet", tmp_path / "t.jsonl":
        assert read_table(source).frame.equals(
            ROWS.select(pl.col("amount").alias("paid.amount"), pl.col("n").alias("paid.by.n"))
        )
    assert read_table(nested).native(added, with_input=True).equals(nested.hstack(added))


def test_pandas_keeps_its_labels_and_every_type_is_taken():
    cells = {
        "complex": np.arange(10) + 1j,
        "period": pd.period_range("2024-01", periods=10, freq="M"),
        "offset": pd.date_range("2024-01-01", periods=10, tz="+05:30"),
        "nullable": pd.array([*range(9), None], "Int64"),
        "code": pd.Categorical([1, 2] * 4 + [1, None]),
        "amount": ROWS["amount"].to_numpy(),
    }
    frame = pd.DataFrame(cells).set_axis([7] * 10).set_axis([0, 0, "offset", "nullable", "code", "amount"], axis=1)
    with warnings.catch_warnings(action="error"):
        table = read_table(frame)
    assert table.frame.row(0)[2:] == ("2024-01-01 00:00:00+05:30", 0, "1", 0.5) and table.frame[-1, "code"] is None
    result = table.native(pl.DataFrame({"reason": ["odd", None] * 5}), with_input=True)
    assert result.iloc[:, :-1].equals(frame) and result["reason"].isna().tolist() == [False, True] * 5
    assert "amount" in fitted(frame)[0].names


def test_a_signalling_nan_raises_no_warning(tmp_path):
    amounts = ROWS["amount"].to_numpy(writable=True)
    amounts.view(np.uint64)[3] = 0x7FF0_0000_0000_0001
    pl.DataFrame({"amount": amounts}).write_parquet(tmp_path / "t.parquet")
    with warnings.catch_warnings(action="error"):
        assert np.isnan(fitted(tmp_path / "t.parquet")[1][:, 0]).tolist() == [row == 3 for row in range(10)]
