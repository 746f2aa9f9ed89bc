"""Time and memory at one size and at ten times that, on synthetic tables. Memory is read from Linux's /proc.

Each measurement has its own process. Memory is the peak beyond what the process held with the table already made.
"""

import io
import multiprocessing
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import oddrow
from benchmarks import datasets, harness
from benchmarks.capped import peak_bytes
from oddrow import cli
from oddrow.demo_data import demo_transactions


class Job(NamedTuple):
    size: int  # the smaller one
    table: Callable[[int], Any]
    work: Callable[[Any], Any]
    unit: str = "rows"


def _numbers(n_columns: int) -> Callable[[int], np.ndarray]:
    return partial(datasets.correlated, n_columns=n_columns)


def _frame(n_rows: int) -> pl.DataFrame:
    return pl.DataFrame(datasets.correlated(n_rows, 10), orient="row")


def _repetitive(n_rows: int) -> np.ndarray:
    return np.trunc(datasets.correlated(n_rows, 4) * 2)


def _transactions(n_rows: int) -> pl.DataFrame:
    return demo_transactions(n_rows).drop("is_fraud", "fraud_kind")


def _forest(rows: np.ndarray) -> "oddrow.IsolationForest":
    return oddrow.IsolationForest(random_state=0).fit(rows)


def _lof(rows: np.ndarray) -> "oddrow.LocalOutlierFactor":
    return oddrow.LocalOutlierFactor().fit(rows)


def _command(table: pl.DataFrame) -> None:
    with tempfile.TemporaryDirectory() as name, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        source, out, report = (str(Path(name) / file) for file in ("in.parquet", "out.parquet", "report.html"))
        table.write_parquet(source)
        assert cli.main(["scan", source, "--out", out, "--report", report]) == 0


JOBS = {
    "forest, fit + score, 10 columns": Job(10**6, _numbers(10), lambda rows: _forest(rows).score_samples(rows)),
    "forest, explain, 10 columns": Job(10**4, _numbers(10), lambda rows: _forest(rows).explain(rows)),
    "LOF, 2 columns": Job(10**6, _numbers(2), _lof),
    "LOF, 10 columns": Job(10**5, _numbers(10), _lof),
    "LOF, 4 columns, mostly duplicates": Job(10**6, _repetitive, _lof),
    "DBSCAN, 2 columns": Job(10**6, _numbers(2), lambda rows: oddrow.DBSCAN(0.02).fit(rows)),
    "DBSCAN sweep, 4 columns": Job(10**5, _numbers(4), lambda rows: oddrow.dbscan_sweep(rows).noise_counts),
    "scan, auto, 10 columns": Job(10**6, _frame, oddrow.scan),
    "scan, forest, 10 columns": Job(10**6, _frame, partial(oddrow.scan, method="forest")),
    "scan, auto, mostly text": Job(10**5, datasets.mostly_text, oddrow.scan),
    "scan, with history": Job(10**5, _transactions, partial(oddrow.scan, entity="card_id", time="time")),
    "scan, auto, 20,000 rows": Job(200, partial(datasets.correlated, 20_000), oddrow.scan, "columns"),
    "command line, with a report": Job(10**5, _transactions, _command),
}


def measure(name: str, size: int) -> tuple[float, int]:
    job = JOBS[name]
    job.work(job.table(min(job.size, 2000) // 2))  # imports and loads the kernels
    table = job.table(size)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = peak_bytes("self")
    # The system can take seconds to hand a process its first gigabyte, so even a slow job runs three times.
    seconds = min(harness.best_time(lambda: job.work(table) is None, 0.2)[0] for _ in range(3))
    return seconds, peak_bytes("self") - before


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    harness.print_header("job", "size", "time", "at 10x", "growth", "memory", "at 10x")
    for name, job in JOBS.items():
        if options.only not in name:
            continue
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            times, peaks = zip(*pool.map(partial(measure, name), (job.size, 10 * job.size)), strict=True)
        growth, memory = f"{times[1] / times[0]:.1f}x", [f"{peak / 1e6:,.0f} MB" for peak in peaks]
        harness.print_row(name, f"{job.size:,} {job.unit}", *map(harness.duration, times), growth, *memory)


if __name__ == "__main__":
    main()
