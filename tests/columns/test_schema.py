import dataclasses
import datetime
import decimal
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from oddrow.columns import schema as schema_module
from oddrow.columns.column import UNSEEN, Column
from oddrow.columns.roles import fit_schema
from oddrow.errors import OddrowError
from oddrow.tables.read.opening import read_table
from oddrow.tables.table import ReadOptions
from tests.tables.samples import fitted, payments, saved

FRAME = payments()
SCHEMA, VALUES = fitted(FRAME)


def test_columns_are_matched_by_name_and_extra_ones_pass():
    tomorrow = FRAME[:, ::-1].drop("id").rename(str.upper).with_columns(extra=1)
    assert_array_equal(SCHEMA.values(read_table(tomorrow)), VALUES)
    with pytest.raises(OddrowError, match="lacks 2 columns that the model needs: 'amount', 'shop'"):
        SCHEMA.values(read_table(FRAME.drop("shop", "amount")))


def test_unseen_and_empty_categories_differ():
    values = SCHEMA.values(read_table(FRAME.head(3).with_columns(shop=pl.Series(["new", None, " JOE\u2019S "]))))
    shop = SCHEMA.columns[SCHEMA.index("Shop")]
    assert values[0, SCHEMA.index("shop")] == UNSEEN
    assert [shop.format(value) for value in values[:, SCHEMA.index("shop")]] == ["a new value", "empty", "Joe's"]
    assert dict(zip(shop.categories, shop.counts, strict=True)) == dict(FRAME["shop"].value_counts().rows())


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("amount", 6867.22, "6,867.22"),
        ("amount", 2000, "2,000"),
        ("visits", 4800, "4,800"),
        ("built", 1994, "1994"),
        ("model_year", 9999, "9999"),
        ("zip", 90210, "90210"),
    ],
)
def test_thousands_are_separated_except_in_years_and_codes(name, value, shown):
    assert Column(name, "number", decimals=2 if value % 1 else 0).format(value) == shown


def test_values_are_shown_in_the_users_units():
    shown = [column.format(value) for column, value in zip(SCHEMA.columns, VALUES[0], strict=True)]
    row = FRAME.row(0, named=True)
    online = "yes" if row["online"] else "no"
    assert shown == [
        f"{row['amount']:,.2f}",
        row["country"],
        f"{row['items']:,}",
        online,
        row["shop"],
        str(row["time"])[:16],
    ]
    assert [SCHEMA.columns[2].format(value) for value in (1.75, 1e9)] == ["1.75", "1,000,000,000"]
    assert list(map(SCHEMA.columns[5].format, (253_402_214_400, 1e12))) == ["9999-12-31 00:00", "the year 33658"]
    assert fitted({"rate": ["12.5%", "3%"]})[0].columns[0].format(0.125) == "12.5%"


def test_long_integers_keep_their_differences(tmp_path):
    ticks = 1_700_000_000_000_000_001 + np.array([0, 1, 3, 3, 10])
    for source in ({"ts": ticks}, saved(tmp_path, "ts\n" + "\n".join(map(str, ticks))), ticks[:, None]):
        schema, values = fitted(source)
        assert_array_equal(np.diff(values[:, 0]), np.diff(ticks))
        assert schema.columns[0].format(values[1, 0]) == str(ticks[1])
        assert schema.record({schema.names[0]: int(ticks[1])}) == values[1]


def test_an_array_passes_through_and_must_keep_its_width():
    rows = np.random.default_rng(0).normal(size=(50, 12))
    schema, values = fitted(rows)
    assert np.shares_memory(rows, values)
    for width in (11, 13):
        with pytest.raises(OddrowError, match="unnamed columns"):
            schema.values(read_table(np.zeros((1, width))))


ORDINARY = {
    "amount": [1.5, 7, "-12.25", "1e3", "1.234,5 €", "n/a", "1O4",
               None, "", np.nan, np.float32(0.1), np.int64(3), True],
    "country": ["NA", " de", "FR", None, "N/A", 5, 5.0, np.nan],
    "online": [True, 0, "YES", "n", "maybe", None, "1.0", np.bool_(False), 2],
    "time": [
        "2024-01-31", "2024-01-31T14:05:09.123456789", "2024-01-31 14:05+02:00", "2024-01-31T14:05:00Z", None,
        datetime.date(2024, 1, 31), datetime.datetime(2024, 1, 31, 1, 2, 3, 4), 1706709900, 1706709900123,
        pd.Timestamp("2024-01-31 10:00:00.5", tz="Asia/Tokyo"), "31 Jan 2024", 45322.5, "20240131", "soon", 0,
    ],
}  # fmt: skip
UNUSUAL = {
    "amount": [decimal.Decimal("1.10"), pd.NA],
    "time": [pd.NaT, np.datetime64("2024-01-31")],
}


def records(cases):
    return [FRAME.row(0, named=True) | {name: cell} for name, cells in cases.items() for cell in cells]


def test_a_record_agrees_with_a_frame():
    for record in records(ORDINARY) + records(UNUSUAL):
        assert_array_equal(SCHEMA.record(record), SCHEMA.values(read_table([record]))[0], err_msg=str(record))
    assert_array_equal([SCHEMA.record(record) for record in FRAME.to_dicts()], VALUES)


def test_an_ordinary_record_builds_no_frame(monkeypatch):
    monkeypatch.setattr(schema_module, "records_table", None)
    assert all(SCHEMA.record(record).shape == (6,) for record in records(ORDINARY))


def test_a_record_follows_the_stated_decimal_mark():
    record, options = records({"amount": ["1.234"]})[0], ReadOptions(decimal=",")
    assert SCHEMA.record(record, options)[0] == SCHEMA.values(read_table([record], options))[0, 0] == 1234
    assert (SCHEMA.record(record)[0], SCHEMA.record(record | {"tip": "2,5"})[0]) == (1.234, 1234)


def test_a_saved_column_keeps_no_text_and_reads_alike():
    table = read_table({"payee": ["Ann Lee", "Bob", "ann  lee", "NA"], "x": ["1 crate", "2 crate", "Eve", "7 crate"]})
    schema, values = fit_schema(table)
    stored = [column.for_saving() for column in schema.columns]
    assert not re.search("ann|bob|crate|eve", repr([(c.categories, c.placeholders, c.units) for c in stored]).lower())
    assert repr(stored) == repr([column.for_saving().for_saving() for column in fit_schema(table)[0].columns])
    loaded = dataclasses.replace(schema, columns=tuple(stored))
    for _ in range(2):  # the second time, it has met the spellings
        assert_array_equal(loaded.values(table), values)
    assert (schema.columns[0].name_of(0), stored[0].name_of(0)) == ("Ann Lee", None)
    assert stored[0].names_in(pl.Series(["BOB", "Zoe"])) == [None, "BOB"]


def test_a_record_is_refused_as_a_frame_is():
    with pytest.raises(OddrowError, match="lacks 5 columns"):
        SCHEMA.record({"amount": 1.0})


@pytest.mark.parametrize(
    "change", [{"role": "colour"}, {"counts": np.ones(9, np.int64)}, {"clock": "date"}, {"name": "shop"}]
)
def test_a_damaged_schema_fails_its_check(change):
    SCHEMA.check()
    first, *rest = SCHEMA.columns
    with pytest.raises(OddrowError, match="damaged"):
        dataclasses.replace(SCHEMA, columns=(dataclasses.replace(first, **change), *rest)).check()
