import dataclasses
import datetime
import zoneinfo

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from oddrow.errors import OddrowError
from oddrow.tables.cells.times import hour_of_day, weekday
from oddrow.tables.read.opening import read_table
from tests.tables.samples import fitted

ZONES = ["Asia/Tokyo", "Asia/Kolkata", "Europe/Paris", "Europe/London", "America/St_Johns", "Australia/Sydney", "UTC"]


def mondays_at_three(zone):
    start = datetime.datetime(2024, 1, 1, 3, tzinfo=zoneinfo.ZoneInfo(zone))
    return [start + datetime.timedelta(weeks=week) for week in range(52)]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("as_text", [False, True])
def test_hours_and_weekdays_are_local_however_a_moment_is_spelled(zone, as_text):
    moments = mondays_at_three(zone)
    typed = pl.Series(moments).dt.convert_time_zone(zone)
    schema, values = fitted(pl.DataFrame({"at": list(map(str, moments)) if as_text else typed}))
    schema.check()
    assert set(hour_of_day(values[:, 0])) == {3} and set(weekday(values[:, 0])) == {0}
    in_utc = typed.dt.convert_time_zone("UTC")
    for cells in (
        in_utc,
        in_utc.dt.to_string("%Y-%m-%dT%H:%M:%SZ"),
        typed.dt.convert_time_zone("America/Denver").dt.to_string("%d %b %Y %I:%M %p %z"),
        *(
            typed.dt.convert_time_zone("America/Denver").dt.to_string(spelling)
            for spelling in (
                "%a %b %d %Y %H:%M:%S GMT%z (Rocky-Mountain-Sommerzeit)",
                "%a %b %d %H:%M:%S %z %Y",
                "%d-%b-%y %I.%M.%S.000000 %p %:z",
                "%Y%m%dT%H%M%S%z",
            )
        ),
        typed.dt.epoch("ms"),
        typed.dt.replace_time_zone(None),
        typed.dt.to_string("%Y%m%d%H%M%S").cast(int),
    ):
        assert_array_equal(schema.values(read_table(pl.DataFrame({"at": cells}))), values)
        assert_array_equal(schema.record({"at": cells[30]}), values[30])


def test_a_time_is_shown_with_the_offset_of_its_season():
    schema, values = fitted({"at": list(map(str, mondays_at_three("Europe/Paris")))})
    shown = list(map(schema.columns[0].format, values[[0, 26], 0]))
    assert shown == ["2024-01-01 03:00 UTC+01:00", "2024-07-01 03:00 UTC+02:00"]


def test_gaps_between_rows_of_different_zones_are_true():
    _, values = fitted({"at": ["2024-01-31 10:00-05:00", "2024-01-31 15:05+00:00", "2024-01-31 10:10-05:00"]})
    assert list(values[:, 0] - values[0, 0]) == [0, 300, 600] and hour_of_day(values[0, 0]) == 10


@pytest.mark.parametrize("zone", ["Mars/Olympus", "+99:00", "Europe", 5])
def test_an_unknown_zone_in_a_model_is_refused(zone):
    schema, _ = fitted({"at": ["2024-01-31 10:00-05:00"]})
    with pytest.raises(OddrowError, match="damaged"):
        dataclasses.replace(schema.columns[0], zone=zone).check()


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pa.table])
@pytest.mark.parametrize("hours", [9, 5.5])
def test_a_frame_keeps_a_plain_offset(make, hours):
    zone = datetime.timezone(datetime.timedelta(hours=hours))
    _, values = fitted(make({"at": [moment.replace(tzinfo=zone) for moment in mondays_at_three("UTC")]}))
    assert set(hour_of_day(values[:, 0])) == {3}


def test_epoch_counts_in_training_put_later_offsets_in_utc():
    moments = mondays_at_three("Asia/Tokyo")
    schema, values = fitted({"at": [int(moment.timestamp()) for moment in moments]})
    assert_array_equal(schema.values(read_table({"at": list(map(str, moments))})), values)


def test_a_zone_that_polars_lacks_is_named(tmp_path):
    zone = datetime.timezone(datetime.timedelta(hours=5.5))
    pd.DataFrame({"at": [datetime.datetime(2024, 1, 1, tzinfo=zone)]}).to_parquet(tmp_path / "india.parquet")
    with pytest.raises(OddrowError, match=r"zone '\+05:30'.*named zone"):
        read_table(tmp_path / "india.parquet")
