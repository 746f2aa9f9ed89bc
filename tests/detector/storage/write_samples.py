"""Writes the present format's model files and their results: ``python -m tests.detector.storage.write_samples``.

Once a format is released its files are never written again: they stand for the models that users have saved.
"""

from pathlib import Path

import polars as pl

import oddrow
from oddrow.demo_ledger import demo_ledger
from oddrow.detector.storage.model_file import FORMAT

RESULTS = ["anomaly_score", "anomaly_p", "is_anomaly", "top_column"]
_FOREST = {"trees": 8, "sample_size": 32}
_OPTIONS = {
    "auto": {"entity": "buyer", "time": "date", "only_high": "net"},
    "forest": _FOREST,
    "robust": _FOREST,
    "extended": _FOREST,
    "lof": {},
    "dbscan": {},
}


def samples(version: int) -> Path:
    return Path(__file__).with_name(f"format_{version}")


def main() -> None:
    folder, ledger = samples(FORMAT), demo_ledger().drop("planted")
    folder.mkdir(exist_ok=True)
    training, rows = ledger[:300], ledger[300:324]
    rows[0, "department"], rows[1, "net"], rows[2, "tax"], rows[3, "invoice"] = "travel", None, 1.0, "INV-4O1"
    rows.write_csv(folder / "rows.csv")
    detectors = {method: oddrow.Detector(method, **options).fit(training) for method, options in _OPTIONS.items()}
    detectors["taught"] = oddrow.Detector().fit(training).learn(training[:12], [1, 0, 0] * 4)
    expected = []
    for name, detector in detectors.items():
        detector.save(folder / f"{name}.oddrow")
        expected.append(detector.scan(folder / "rows.csv").select(pl.lit(name).alias("model"), *RESULTS))
    pl.concat(expected).write_csv(folder / "expected.csv")


if __name__ == "__main__":
    main()
