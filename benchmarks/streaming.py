"""``oddrow score`` on large synthetic files: its time beside Polars only reading and writing, and its peak memory."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import oddrow
from benchmarks import datasets, harness
from benchmarks.capped import peak_megabytes
from benchmarks.processes import ODDROW, seconds

_PART_ROWS = 500_000
_FORMATS = ("csv", "parquet")
_COPY = """
import sys
import polars as pl
source, target, kind, way = sys.argv[1:]
table = getattr(pl, f"scan_{kind}")(source, **({"infer_schema": False} if way == "text" else {}))
getattr(table.collect(), f"write_{kind}")(target) if way == "loaded" else getattr(table, f"sink_{kind}")(target)
"""


def rows(count: int, n_numbers: int, start: int = 0) -> pl.DataFrame:
    """An identifier, a category and Gaussian numbers with six decimals."""
    numbers = pl.DataFrame(datasets.gaussian(count, n_numbers, seed=start).round(6), orient="row")
    row = pl.int_range(start, start + count)
    shops = np.random.default_rng(start).choice(["bakery", "garage", "market", "travel"], count)
    return numbers.select(pl.format("payment-{}", row + 10**9).alias("id"), pl.Series("shop", shops), pl.all())


def write_file(path: Path, n_rows: int, n_numbers: int) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as parts:
        for start in range(0, n_rows, _PART_ROWS):
            rows(min(_PART_ROWS, n_rows - start), n_numbers, start).write_ipc(f"{parts}/{start:012}.arrow")
        getattr(pl.scan_ipc(f"{parts}/*.arrow"), f"sink_{path.suffix[1:]}")(path)


def saved_model(folder: Path, method: str, n_numbers: int) -> Path:
    path = folder / f"{method}.oddrow"
    oddrow.Detector(method).fit(rows(50_000, n_numbers)).save(path)
    return path


def check_output(path: Path, model: Path, n_rows: int) -> None:
    """Every row is there, and the last ones score as they do in memory."""
    written = getattr(pl, f"scan_{path.suffix[1:]}")(path)
    last = written.tail(1000).collect()
    assert written.select(pl.len()).collect().item() == n_rows
    assert np.array_equal(last["anomaly_score"], oddrow.load(model).anomaly_score(last))


def throughput(folder: Path, n_rows: int, n_numbers: int, budget: float) -> None:
    print(f"\n{n_rows:,} synthetic rows of {n_numbers + 2} columns; whole processes; Polars at its best")
    harness.print_header("file", "method", "oddrow score", "Polars reads and writes", "ratio", "to a copy as text")
    for kind in _FORMATS:
        source, target = folder / f"in.{kind}", folder / f"out.{kind}"
        write_file(source, n_rows, n_numbers)
        copy = [sys.executable, "-c", _COPY, source, target, kind]
        theirs = min(seconds([*copy, way], folder, budget) for way in ("loaded", "streamed"))
        unparsed = seconds([*copy, "text"], folder, budget) if kind == "csv" else None
        for method in "forest", "auto":
            model = saved_model(folder, method, n_numbers)
            ours = seconds([*ODDROW, "score", model, source, "--out", target], folder, budget)
            check_output(target, model, n_rows)
            ratios = f"{ours / theirs:.2f}x", f"{ours / unparsed:.2f}x" if unparsed else ""
            harness.print_row(kind, method, *map(harness.duration, (ours, theirs)), *ratios)
        source.unlink()
        target.unlink()


def memory(folder: Path, sizes: list[int], n_numbers: int) -> None:
    print(f"\nPeak resident memory on {os.cpu_count()} cores, synthetic rows of {n_numbers + 2} columns")
    harness.print_header("file", "rows", "score --out", "scan --rate 0.001 --out")
    model = saved_model(folder, "forest", n_numbers)
    for kind in _FORMATS:
        source, target = folder / f"in.{kind}", folder / f"out.{kind}"
        for n_rows in sizes:
            write_file(source, n_rows, n_numbers)
            scan = peak_megabytes([*ODDROW, "scan", source, "--method", "forest", "--rate", 0.001, "--out", target])
            score = peak_megabytes([*ODDROW, "score", model, source, "--out", target])
            check_output(target, model, n_rows)
            harness.print_row(kind, f"{n_rows:,}", f"{score:.0f} MB", f"{scan:.0f} MB")
        source.unlink()
        target.unlink()


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000, help="rows of the largest file")
    parser.add_argument("--budget", type=float, default=5.0, help="seconds spent repeating each command")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        jobs = {
            "throughput, wide": lambda: throughput(folder, options.rows // 5, 30, options.budget),
            "throughput, narrow": lambda: throughput(folder, options.rows // 2, 4, options.budget),
            "memory": lambda: memory(folder, [options.rows // 20, options.rows // 4, options.rows], 4),
        }
        for name, job in jobs.items():
            if options.only in name:
                job()


if __name__ == "__main__":
    main()
