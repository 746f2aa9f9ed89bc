"""Writes the format-1 model files and their expected results: ``python -m tests.detector.storage.write_format_1``.

Once a format is released its files are never written again: they stand for the models that users have saved.
"""

from pathlib import Path

import polars as pl

import oddrow
from oddrow.demo_data import demo_transactions

FOLDER = Path(__file__).with_name("format_1")
_FOREST = {"trees": 8, "sample_size": 32}
OPTIONS = {
    "auto": {"entity": "card_id", "time": "time"},
    "forest": _FOREST,
    "robust": _FOREST,
    "extended": _FOREST,
    "lof": {},
    "dbscan": {},
}


def with_gaps(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(pl.when(pl.int_range(pl.len()) % 11 != 3).then("distance_km"))


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    training = with_gaps(demo_transactions(150, 0, seed=0).drop("fraud_kind"))
    rows = with_gaps(demo_transactions(24, 5, seed=1).drop("fraud_kind", "is_fraud"))
    rows[0, "channel"], rows[1, "amount"] = "by post", None
    rows.write_csv(FOLDER / "rows.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    expected = []
    for method, options in OPTIONS.items():
        detector = oddrow.Detector(method, label="is_fraud", **options).fit(training)
        detector.save(FOLDER / f"{method}.oddrow")
        result = detector.scan(FOLDER / "rows.csv")
        expected.append(result.select(pl.lit(method).alias("method"), "anomaly_score", "anomaly_p", "is_anomaly"))
    pl.concat(expected).write_csv(FOLDER / "expected.csv")


if __name__ == "__main__":
    main()
