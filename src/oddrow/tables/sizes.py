"""The largest tables that oddrow takes, and the refusals past them."""

import contextlib
import os
import sys
from pathlib import Path

from oddrow.errors import OddrowError

MAX_COLUMNS = 20_000
MAX_CELL_BYTES = 2**20
MAX_LINE_BYTES = 16 * 2**20
MAX_UNPACKED_WORKBOOK_BYTES = 2 * 2**30
_CONTROL_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def usable_memory() -> int:
    """The bytes this process may use: the machine's memory, or less in a container or under ``ulimit``."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for path in _CONTROL_GROUP_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)


def check_fits(name: str, n_bytes: int) -> None:
    """Refuse to load a table that would leave no room to work on it."""
    if n_bytes > (memory := usable_memory()) // 2:
        raise OddrowError(
            f"{name} unpacks to about {n_bytes / 1e9:,.1f} GB, over half of the {memory / 1e9:,.1f} GB of memory here; "
            "use fewer rows, or give it as CSV or Parquet to `oddrow scan` or `oddrow score`, which read those in parts"
        )


def check_width(name: str, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise OddrowError(f"{name} has {n_columns:,} columns and the limit is {MAX_COLUMNS:,}; keep those that matter")


def oversized(where: str) -> OddrowError:
    return OddrowError(
        f"{where} is over the limit of {MAX_CELL_BYTES >> 20} MB a cell and {MAX_LINE_BYTES >> 20} MB a line; "
        "shorten it, or look for a quote that is never closed"
    )
