import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from oddrow.errors import OddrowError
from oddrow.tables.cells.times import hour_of_day, weekday
from oddrow.tables.read.opening import read_table
from oddrow.tables.table import ReadOptions
from tests.tables.samples import fitted, notes, saved

MOMENT = datetime.datetime(2024, 1, 31, 14, 5, tzinfo=datetime.UTC).timestamp()
MIDNIGHT = MOMENT - 14 * 3600 - 300


def read_as(example, cell):
    return fitted({"x": [example]})[0].values(read_table({"x": [cell]}))[0, 0]


@pytest.mark.parametrize(
    ("cell", "expected"),
    {
        "1,234.5": 1234.5, "1.234,5": 1234.5, "1\u202f234,5": 1234.5, "1'234.5": 1234.5, "1,23,456": 123456,
        "1.234.567": 1234567, "0,125": 0.125, "1,234": 1234, "1.234": 1.234, "-$5": -5, "$-5": -5, "US$ 5": 5,
        "5 EUR": 5, "(5.00)": -5, "5.00-": -5, "\u22125": -5, "12.3%": 0.123, "1E+03": 1000, "\uff11\uff12": 12,
        "$.50": 0.5, "1 234,123": 1234.123, "kr12": 12, "NA": np.nan, " - ": np.nan, "#DIV/0!": np.nan, "": np.nan,
    }.items(),
)  # fmt: skip
def test_numbers(cell, expected):
    assert_array_equal(read_as(0.5, cell), expected)


@pytest.mark.parametrize(
    ("cell", "expected"),
    {
        "2024-01-31T14:05:00Z": MOMENT, "2024-01-31 14:05:00+02:00": MOMENT, "2024-01-31T14:05-0500": MOMENT,
        "2024-01-31 14:05:00.25": MOMENT + 0.25, "2024/1/31 14:05": MOMENT, "1/31/2024 2:05 PM": MOMENT,
        "31.01.2024, 14:05": MOMENT, "31/Jan/2024:14:05:00 +0000": MOMENT, "January 31st, 2024": MIDNIGHT,
        "31-JAN-24": MIDNIGHT, "31-01-24": MIDNIGHT, "1/31/24 12:00 am": MIDNIGHT, "20240131": MIDNIGHT,
        "45322": MIDNIGHT, "1706709900": MOMENT, "1706709900000": MOMENT, "14:05": MOMENT - MIDNIGHT,
    }.items(),
)  # fmt: skip
def test_times(cell, expected):
    assert read_as("2020-01-01 10:00:00", cell) == expected


@pytest.mark.parametrize(
    ("example", "cell"),
    [(0.5, "1,2,3"), (0.5, "12 34"), (0.5, "soon"), ("2020-01-01", "30/02/2024"), ("2020-01-01", "2024-13-01")],
)
def test_an_unreadable_cell_is_marked(example, cell):
    assert read_as(example, cell) == np.inf


TOKENS = [
    *[
        "0",
        "7",
        "12",
        "2024",
        "1e5",
        ".",
        ",",
        "-",
        "/",
        ":",
        "$",
        "kg",
        "CR",
        "Jan",
        "T",
        "Z",
        "(",
        ")",
        "%",
        "inf",
        "²",
        "½",
        "pm",
        "年",
        "45322",
        "+01:00",
    ],
    " ",
    "\u0661",
]
TRAINED = [fitted({"x": cells})[0] for cells in ([1.5], ["2024-01-13 10:00+01:00"], [0, 1], ["$1.5", "¥2"])]


@given(st.lists(st.sampled_from(TOKENS), min_size=1, max_size=6).map("".join), st.sampled_from(TRAINED))
@settings(max_examples=200, deadline=None, derandomize=True)
def test_any_cell_reads_alike_in_a_record_and_a_table(cell, schema):
    options = ReadOptions(day_first=True)
    assert_array_equal(schema.record({"x": cell}, options), schema.values(read_table({"x": [cell]}, options))[0])


def test_hour_and_weekday():
    assert (hour_of_day(np.array(MOMENT)), weekday(np.array(MOMENT))) == (pytest.approx(14 + 5 / 60), 2)


def test_ambiguous_dates_need_evidence_or_an_option(tmp_path):
    path = saved(tmp_path, "paid,n\n01/02/2024,5\n03/02/2024,7\n")
    with pytest.raises(OddrowError, match=r"column 'paid', row 1: '01/02/2024'.*--day-first"):
        fitted(path)
    schema, values = fitted(path, day_first=True)
    assert values[0, 1] == MIDNIGHT + 86_400
    assert_array_equal(schema.values(read_table(path)), values)
    assert_array_equal(schema.record({"paid": "01/02/2024", "n": 5}), values[0])
    assert fitted({"due": ["01/02/2024"], "sent": ["25/01/2024"]})[1][0, 0] == values[0, 1]
    assert fitted({"due": ["01/01/2024", "02/02/2024"]})[0].columns[0].role == "time"
    with pytest.raises(OddrowError, match="row 3"):
        fitted({"due": ["13/01/2024", "01/13/2024", "01/02/2024"]})


def test_tomorrows_evidence_outranks_trainings():
    schema, _ = fitted({"due": ["13/01/2024"]})
    assert schema.values(read_table({"due": ["02/01/2024", "01/31/2024"]}))[0, 0] == MIDNIGHT + 86_400


def test_an_ambiguous_decimal_mark_needs_evidence_or_an_option(tmp_path):
    path = saved(tmp_path, "a;b\n1.234;5\n980;7\n")
    with pytest.raises(OddrowError, match=r"column 'a', row 1: '1.234'.*--decimal"):
        fitted(path)
    assert fitted(path, decimal=".")[1][0, 0] == 1.234
    schema, values = fitted(saved(tmp_path, "a;b\n1.234;5,5\n980;7\n", "german.csv"))
    assert values[0, 0] == schema.values(read_table(path))[0, 0] == schema.record({"a": "1.234", "b": 5})[0] == 1234
    assert schema.values(read_table(saved(tmp_path, "a,b\n1.234,5\n", "plain.csv")))[0, 0] == 1.234


def test_a_word_among_numbers_is_empty_and_said_so():
    with notes() as heard:
        schema, values = fitted({"x": [*(f"{row}.5" for row in range(30)), "Pending"]})
    assert np.isnan(values[30, 0])
    assert "row 31: 'Pending' is not a number" in heard[0]
    assert np.isnan(schema.record({"x": "pending"})[0])


def test_na_is_namibia_only_among_codes():
    schema, values = fitted(
        pl.DataFrame({"country": ["NA", "DE", "DE"], "kind": ["NA", "shop", "shop"], "n": ["NA", "2", "3"]})
    )
    assert schema.columns[0].categories == ("DE", "NA")
    assert fitted({"Country": ["NA", "NA"], "n": [1.5, 2]})[0].columns[0].categories == ("NA",)
    assert_array_equal(values[0], [1, np.nan, np.nan])
