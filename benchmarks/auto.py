"""Speed of the default detector: fit and score beside scikit-learn's Isolation Forest, reasons, and one record."""

import tempfile
from pathlib import Path

import joblib
import numpy as np
import polars as pl
from sklearn.ensemble import IsolationForest

import oddrow
from benchmarks import datasets, harness
from oddrow.demo_data import demo_transactions


def _with_wild_row(rows: np.ndarray) -> np.ndarray:
    """Both methods must put this row at the top, which shows that each did its work."""
    rows[0] = 2 * np.abs(rows).max(axis=0)
    return rows


def scikit_learn(rows: np.ndarray) -> np.ndarray:
    with joblib.parallel_config("threading", n_jobs=-1):  # without this it scores on one core
        return -IsolationForest(n_jobs=-1, random_state=0).fit(rows).score_samples(rows)


def _fit_and_score(name: str, rows: np.ndarray) -> None:
    calls = [
        lambda: oddrow.Detector().fit(rows).anomaly_score(rows),
        lambda: oddrow.scan(rows)["anomaly_score"].to_numpy(),
    ]
    oddrow.scan(rows[:500])
    peer_time, peer_scores = harness.best_time(lambda: scikit_learn(rows), 2)
    assert peer_scores[0] >= np.quantile(peer_scores, 0.99)
    cells = []
    for call in calls:
        seconds, scores = harness.best_time(call)
        assert scores[0] == scores.max()
        cells.append(f"{harness.duration(seconds)} ({peer_time / seconds:.1f}x)")
    harness.print_row(name, *cells, harness.duration(peer_time))


def _one_record(name: str, table: pl.DataFrame) -> None:
    with tempfile.TemporaryDirectory() as folder:
        oddrow.Detector().fit(table).save(path := Path(folder) / "model.oddrow")
        detector = oddrow.load(path)
    record = table.row(0, named=True)
    assert detector.anomaly_score(record)[0] == detector.anomaly_score(table)[0]
    harness.print_row(name, harness.duration(harness.best_time(lambda: detector.anomaly_score(record), calls=200)[0]))


def main() -> None:
    options = harness.parser(__doc__)
    options.add_argument("--rows", type=int, default=datasets.CREDIT_CARD_ROWS)
    arguments = options.parse_args()
    jobs = {
        f"Gaussian, {n_rows:,} x {width}": datasets.gaussian(n_rows, width)
        for n_rows, width in ((arguments.rows, 30), (2 * arguments.rows, 3), (arguments.rows // 6, 500))
    }
    jobs[f"skewed amounts, {arguments.rows // 6:,} x 500"] = np.exp(datasets.correlated(arguments.rows // 6, 500) / 2)
    if arguments.data:
        jobs["credit card, resampled to full size"] = datasets.credit_card_at_full_size(arguments.data)
    harness.print_header("fit and score", "fit, then anomaly_score", "scan, with reasons", "scikit-learn's forest")
    for name, rows in jobs.items():
        if arguments.only in name:
            _fit_and_score(name, _with_wild_row(rows))

    harness.print_header("one record through a loaded detector", "time")
    _one_record("30 numbers", pl.DataFrame(datasets.gaussian(5000, 30), orient="row"))
    _one_record("demo transaction", demo_transactions().drop("is_fraud", "fraud_kind"))


if __name__ == "__main__":
    main()
