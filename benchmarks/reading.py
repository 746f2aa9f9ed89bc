"""Reading, typing and writing tables, beside Polars alone and pandas. The tables are synthetic."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks import datasets, harness
from oddrow.columns.roles import fit_schema
from oddrow.runtime import progress
from oddrow.tables.read.opening import open_source, read_table
from oddrow.tables.write.output import write_batches

SHEET_ROWS = 50_000


def tables(n_rows: int) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each has a column x0, by which answers are compared."""
    random = np.random.default_rng(0)
    for name, rows, width in (("numbers", n_rows, 30), ("wide", max(20, n_rows // 64), 2000)):
        yield name, pl.DataFrame(datasets.gaussian(rows, width), schema=[f"x{place}" for place in range(width)])
    n_rows *= 4
    seconds = pl.Series(random.integers(1_700_000_000, 1_710_000_000, n_rows))
    payments = {
        "id": "T" + pl.int_range(n_rows, eager=True).cast(pl.String),
        "time": pl.from_epoch(seconds).dt.to_string("%Y-%m-%d %H:%M:%S"),
        "x0": random.lognormal(3, 1, n_rows).round(2),
        "merchant": "shop " + pl.Series(random.zipf(1.5, n_rows) % 2000).cast(pl.String),
        "country": pl.Series(["DE", "GB", "US", None]).gather(random.integers(4, size=n_rows)),
    }
    yield "payments", pl.DataFrame(payments)


def compare(name: str, frame: pl.DataFrame, folder: Path) -> None:
    csv, parquet = folder / f"{name}.csv", folder / f"{name}.parquet"
    frame.write_csv(csv)
    frame.write_parquet(parquet)
    schema, values = fit_schema(read_table(csv))
    place = schema.index("x0")
    assert np.array_equal(values[:, place], frame["x0"])

    def row(job: str, ours: object, polars: object, pandas: object = None) -> None:
        mine, *others = (peer and harness.best_time(peer)[0] for peer in (ours, polars, pandas))
        peers = [f"{harness.duration(other)} ({other / mine:.2f}x)" if other else "" for other in others]
        harness.print_row(f"{name}, {frame.height:,} x {frame.width:,}", job, harness.duration(mine), *peers)

    def stream(source: Path, target: Path) -> None:
        opened = open_source(source)
        batches = opened.batches(schema.plain_numbers(opened.origin))
        write_batches(target, ((batch, pl.DataFrame({"copy": schema.values(batch)[:, place]})) for batch in batches))

    row("read CSV", lambda: read_table(csv), lambda: pl.read_csv(csv), lambda: pd.read_csv(csv, engine="pyarrow"))
    row("read CSV, find roles, make values", lambda: fit_schema(read_table(csv)), lambda: pl.read_csv(csv))
    out = folder / "out.csv"
    row("stream CSV to CSV", lambda: stream(csv, out), lambda: pl.scan_csv(csv).sink_csv(folder / "peer.csv"))
    assert pl.read_csv(out)["copy"].equals(frame["x0"])
    out = folder / "out.parquet"
    row("stream Parquet", lambda: stream(parquet, out), lambda: pl.scan_parquet(parquet).sink_parquet(folder / "peer"))
    assert pl.read_parquet(out).drop("copy").equals(frame)
    if name == "payments":
        export = folder / "export.csv"
        export.write_text(f"Statement\n\n{csv.read_text()}\nTotal,,{frame['x0'].sum():.2f},,\n")
        frame.head(SHEET_ROWS).write_excel(sheet := folder / "payments.xlsx")
        with progress.listening(progress.Listener()):
            assert read_table(export).n_rows == frame.height and read_table(sheet).frame["x0"].equals(
                frame["x0"][:SHEET_ROWS]
            )
            row("read CSV with a title and a total", lambda: read_table(export), lambda: pl.read_csv(csv))
        row(
            f"read {SHEET_ROWS:,} rows of Excel",
            lambda: read_table(sheet),
            None,
            lambda: pd.read_excel(sheet, engine="calamine"),
        )
    record = frame.row(0, named=True)
    assert np.array_equal(schema.record(record), values[0], equal_nan=True)
    seconds, _ = harness.best_time(lambda: schema.record(record), budget=0.2, calls=20)
    harness.print_row(name, "values of one record", harness.duration(seconds), "", "")


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--rows", type=int, default=datasets.CREDIT_CARD_ROWS, help="of the 30-column table")
    options = parser.parse_args()
    harness.print_header("table", "job", "oddrow", "Polars alone (its time over ours)", "pandas")
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in tables(options.rows):
            if options.only in name:
                compare(name, frame, Path(folder))


if __name__ == "__main__":
    main()
