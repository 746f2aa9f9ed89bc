"""Whole processes, from start to exit: ``oddrow`` beside a pandas and scikit-learn script."""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl

import oddrow
from benchmarks import datasets, harness
from oddrow.demo_data import demo_transactions

ODDROW = [sys.executable, "-m", "oddrow.cli"]
_COMPARED = 1000  # top rows that both sides print when their answers are compared
_PEER = """
import json, sys
import joblib
import pandas as pd
from sklearn.ensemble import IsolationForest
path, engine, shown, *out = sys.argv[1:]
table = pd.read_csv(path, engine=engine)
with joblib.parallel_config("threading", n_jobs=-1):
    table["anomaly_score"] = -IsolationForest(n_jobs=-1, random_state=0).fit(table).score_samples(table)
if out:
    table.to_csv(out[0], index=False)
print(json.dumps(table["anomaly_score"].nlargest(int(shown)).index.tolist()))
"""


def run(command: list, folder: Path, **environment: str) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, env=os.environ | environment, capture_output=True)
    if done.returncode:
        raise SystemExit(done.stderr.decode())
    return done.stdout.decode()


def seconds(command: list, folder: Path, budget: float) -> float:
    """The best time of a command whose files and compiled kernels are already cached."""
    run(command, folder)
    return harness.best_time(lambda: run(command, folder), budget)[0]


def peer(table: Path, *arguments: object, engine: str = "pyarrow") -> list:
    return [sys.executable, "-c", _PEER, table, engine, *arguments]


def check_agreement(table: Path, n_rows: int) -> None:
    """Two random forests differ in detail, but most of one's top rows must be near the top of the other."""
    count = min(_COMPARED, n_rows // 10)
    ours = json.loads(run([*ODDROW, "scan", table, "--method", "forest", "--show", count, "--json"], table.parent))
    theirs = set(json.loads(run(peer(table, 3 * count), table.parent)))
    shared = sum(row["row"] - 1 in theirs for row in ours["top"]) / count
    assert ours["rows"] == n_rows and shared > 0.5, f"only {shared:.0%} of the top rows agree"


def large_scans(data: Path | None, n_rows: int, folder: Path, budget: float) -> None:
    rows = datasets.credit_card_at_full_size(data)[:n_rows] if data else datasets.gaussian(n_rows, 30)
    table = folder / "large.csv"
    pl.DataFrame(rows, orient="row").write_csv(table)
    check_agreement(table, len(rows))
    source = "credit card rows (resampled, if the folder has the subset)" if data else "synthetic Gaussian rows"
    print(f"\n{len(rows):,} {source}, {table.stat().st_size / 1e6:.0f} MB of CSV")
    harness.print_header("oddrow scan", "oddrow", "pandas + scikit-learn", "ratio")
    for writes in False, True:
        out = ["out.csv"] if writes else []
        theirs = min(seconds(peer(table, 10, *out, engine=engine), folder, budget) for engine in ("pyarrow", "c"))
        for method in "forest", "auto":
            options = ["--method", method, *(["--out", *out] if writes else [])]
            ours = seconds([*ODDROW, "scan", table, *options], folder, budget)
            harness.print_row(" ".join(options), *map(harness.duration, (ours, theirs)), f"{theirs / ours:.1f}x")


def start_up(folder: Path, budget: float) -> None:
    demo_transactions(1000, 5).drop("fraud_kind", "is_fraud").write_csv(folder / "small.csv")
    commands = {
        "python -c pass": [sys.executable, "-c", "pass"],
        "import oddrow": [sys.executable, "-c", "import oddrow"],
        "oddrow --help": [*ODDROW, "--help"],
        "oddrow scan, 1,000 rows": [*ODDROW, "scan", "small.csv"],
        "import pandas, sklearn.ensemble": [sys.executable, "-c", "import pandas, sklearn.ensemble"],
    }
    harness.print_header("start-up", "time")
    for name, command in commands.items():
        harness.print_row(name, harness.duration(seconds(command, folder, budget)))


def demo(folder: Path) -> None:
    harness.print_header("oddrow demo", "time")
    empty_caches = {"NUMBA_CACHE_DIR": str(folder / "kernels"), "MPLCONFIGDIR": str(folder / "fonts")}
    for name in "first run, compiling", "second run":
        elapsed, _ = harness.best_time(lambda: run([*ODDROW, "demo"], folder, **empty_caches), budget=0)
        harness.print_row(name, harness.duration(elapsed))


def one_record(folder: Path, budget: float) -> None:
    """What a running service pays for each request."""
    table = demo_transactions().drop("fraud_kind", "is_fraud")
    record = table.row(0, named=True)
    odd = record | {"amount": 100_000.0, "distance_km": 9000.0}
    harness.print_header("one dict through a loaded model", "anomaly_score", "scan_record", "flagged, with its reason")
    for method in "auto", "forest", "lof":
        oddrow.Detector(method).fit(table).save(folder / "model.oddrow")
        detector = oddrow.load(folder / "model.oddrow")
        assert detector.scan_record(record)["anomaly_score"] == detector.anomaly_score(table.head(1))[0]
        assert detector.scan_record(odd)["reason"]
        calls = (detector.anomaly_score, record), (detector.scan_record, record), (detector.scan_record, odd)
        times = [harness.best_time(partial(*call), budget / 5, calls=200)[0] for call in calls]
        harness.print_row(method, *map(harness.duration, times))


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--rows", type=int, default=datasets.CREDIT_CARD_ROWS, help="rows of the large table")
    parser.add_argument("--budget", type=float, default=5.0, help="seconds spent repeating each command")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        jobs = {
            "large scans": lambda: large_scans(options.data, options.rows, folder, options.budget),
            "start-up": lambda: start_up(folder, options.budget),
            "demo": lambda: demo(folder),
            "one record": lambda: one_record(folder, options.budget),
        }
        for name, job in jobs.items():
            if options.only in name:
                job()


if __name__ == "__main__":
    main()
