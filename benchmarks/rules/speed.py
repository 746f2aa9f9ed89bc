"""What learning rules costs a scan: synthetic tables that are rich in rules and bare of them, narrow and wide.

With --against SRC, the oddrow in that source folder scans the same CSV files too, such as an earlier release.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import datasets, harness
from benchmarks.rules.orders import orders

_SCAN = """
import sys, time, logging, warnings, oddrow
logging.disable(logging.WARNING); warnings.simplefilter("ignore")
def seconds():
    start = time.{clock}(); oddrow.scan(sys.argv[1]); return time.{clock}() - start
print(min(seconds() for _ in range(4)))
"""


def _wide(n_rows: int, n_columns: int) -> pl.DataFrame:
    """Correlated amounts, one of which is a sum, and a category in every tenth column."""
    cells = np.exp(datasets.correlated(n_rows, n_columns) / 2 + 3).round(2)
    table = pl.DataFrame(cells).with_columns(column_1=(pl.col("column_2") + pl.col("column_3")).round(2))
    return table.with_columns((pl.col(table.columns[::10]) % 7).cast(int).cast(pl.String) + " kind")


TABLES = {
    "orders, 50,000 rows": lambda: orders(50_000, 0, 10)[0],
    "orders, 500,000 rows": lambda: orders(500_000, 0, 10)[0],
    "text, 500,000 x 12": lambda: datasets.mostly_text(500_000),
    "numbers, 500,000 x 10": lambda: pl.DataFrame(datasets.correlated(500_000, 10).round(4)),
    "wide, 20,000 x 100": lambda: _wide(20_000, 100),
    "wide, 20,000 x 500": lambda: _wide(20_000, 500),
}


def _seconds(path: Path, source: Path | None, clock: str) -> float:
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    command = [sys.executable, "-c", _SCAN.format(clock=clock), str(path)]
    return float(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)


def main() -> None:
    options = harness.parser(__doc__)
    options.add_argument("--against", type=Path, help="the src folder of another version")
    options.add_argument("--cpu", action="store_true", help="count processor time, which a busy machine moves less")
    arguments = options.parse_args()
    clock = "process_time" if arguments.cpu else "perf_counter"
    harness.print_header(
        "oddrow.scan of a CSV file", "seconds", *["the other version", "ratio"] * bool(arguments.against)
    )
    with tempfile.TemporaryDirectory() as folder:
        for name in (name for name in TABLES if arguments.only in name):
            TABLES[name]().write_csv(path := Path(folder) / "table.csv")
            times = [_seconds(path, source, clock) for source in (None, *filter(None, [arguments.against]))]
            harness.print_row(name, *(f"{one:.2f}" for one in times), *(f"{times[0] / one:.2f}" for one in times[1:]))


if __name__ == "__main__":
    main()
