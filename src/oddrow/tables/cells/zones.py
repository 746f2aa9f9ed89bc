"""The time zone of a column, so that its hours and weekdays are those of the people who made the rows.

A zone is a name such as Europe/Berlin or an offset such as +05:30. Every cell that names a zone of its own is put on
its column's clock, so one moment has one value however a later file spells it.
"""

import datetime
import re
import zoneinfo
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from oddrow.tables.table import HEAD_ROWS

_IN_CELL = (
    r"(?i)(?::|[t ][0-9]{5}|[- ][0-9]{1,2}\.[0-9]{2}\.)[0-9.,]+ ?(?:[ap]\.?m\.?)? ?"
    r"(?:z|utc|gmt|(?:[a-z]{3,4})?([+-][0-9]{2}):?([0-9]{2})?)(?: [0-9]{4}| ?[(\[].*[)\]]| [a-z/_]+)?\s*$"
)
_OFFSET = re.compile(r"[+-]\d\d:\d\d")
# Text gives only offsets. Where they change with the seasons, one of these follows the same rules.
_WITH_SUMMER_TIME = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "Africa/Cairo", "Asia/Jerusalem", "America/New_York"),
    *("America/Chicago", "America/Denver", "America/Los_Angeles", "America/Anchorage", "America/Halifax"),
    *("America/St_Johns", "America/Santiago", "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
)


def time_zone(zone: str) -> datetime.tzinfo:
    if _OFFSET.fullmatch(zone):
        return datetime.timezone(datetime.timedelta(minutes=int(zone[:3]) * 60 + int(zone[0] + zone[4:])))
    return zoneinfo.ZoneInfo(zone)


def is_zone(zone: str) -> bool:
    try:
        return bool(time_zone(zone))
    except (KeyError, OSError, TypeError, ValueError):
        return False


def has_zone(cells: pl.Series) -> np.ndarray:
    """Which cells name their zone."""
    if cells.dtype == pl.String:
        return cells.str.contains(_IN_CELL).fill_null(False).to_numpy()
    return np.full(len(cells), bool(getattr(cells.dtype, "time_zone", None)))


def find_zone(cells: pl.Series, seconds: np.ndarray) -> str:
    """The zone that most cells agree with, or nothing if they name none. ``seconds`` is from ``parse_times``."""
    if cells.dtype != pl.String:
        return getattr(cells.dtype, "time_zone", None) or ""
    rows = np.flatnonzero(~np.isnan(seconds))
    rows = rows[:: len(rows) // HEAD_ROWS + 1]
    if not len(rows := rows[has_zone(cells[rows])]):
        return ""
    written = _written_offsets(cells[rows])
    minutes = int(Counter(written).most_common(1)[0][0]) // 60
    fixed = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
    zones = filter(is_zone, (fixed, *_WITH_SUMMER_TIME) if np.ptp(written) else (fixed,))
    return max(zones, key=lambda zone: np.count_nonzero(offsets(seconds[rows], zone) == written), default="")


def on_clock(cells: pl.Series, parsed: pl.Series, zone: str) -> pl.Series:
    """The result of ``parse_times`` as the clocks of ``zone`` show it; without a zone, as each cell's own does."""
    if not (zoned := has_zone(cells)).any():
        return parsed
    seconds, zone = parsed.to_numpy(), zone or getattr(cells.dtype, "time_zone", "")
    shifts = offsets(seconds, zone) if zone else _written_offsets(cells)
    return pl.Series(parsed.name, seconds + np.where(zoned, shifts, 0), nan_to_null=True)


def shift_of(cell: str, seconds: float, zone: str) -> float:
    """What ``on_clock`` adds to one cell of text."""
    if not (written := re.search(_IN_CELL, cell)):
        return 0
    return offsets(seconds, zone) if zone else _offset(float(written[1] or 0), float(written[2] or 0))


def offsets(seconds: Any, zone: str) -> Any:
    """The seconds by which the zone is ahead of UTC at a moment, or at each of an array of them."""
    if (fixed := time_zone(zone).utcoffset(None)) is not None:
        return fixed.total_seconds()
    if isinstance(seconds, float) and 0 < seconds < 2**32:
        return (
            datetime.datetime.fromtimestamp(seconds, time_zone(zone)).utcoffset() or datetime.timedelta()
        ).total_seconds()
    moments = pl.Series(np.nan_to_num(np.ravel(seconds)) * 1000).floor().cast(pl.Int64).cast(pl.Datetime("ms", "UTC"))
    local = moments.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return (local.dt.epoch("ms") - moments.dt.epoch("ms")).to_numpy().reshape(np.shape(seconds)) / 1000


def _written_offsets(cells: pl.Series) -> np.ndarray:
    return _offset(*cells.str.extract_groups(_IN_CELL).struct.unnest().cast(pl.Float64).fill_null(0).to_numpy().T)


def _offset(hours: Any, minutes: Any) -> Any:
    return hours * 3600 + np.copysign(minutes, hours) * 60
