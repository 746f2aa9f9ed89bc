import numpy as np
import polars as pl
import pytest

from oddrow import Detector, DriftWarning
from oddrow.pipeline.scanning import scan_table
from oddrow.tables.read.opening import read_table
from tests.detector.samples import payments


def table(n_rows, seed):
    random = np.random.default_rng(seed)
    return payments(max(n_rows, 200), seed)[:n_rows].with_columns(
        time=np.datetime64("2025-01-01", "ms") + (random.integers(30 * 24, size=n_rows) + seed * 30 * 24) * 3_600_000,
        merchant=pl.Series([f"m{number}" for number in random.zipf(1.1, n_rows)]),
        change=random.normal(size=n_rows),
    )


@pytest.fixture(scope="module")
def drift():
    detector = Detector("forest", label="fraud", roles={"merchant": "category"}).fit(table(2000, 0)).fitted_
    return lambda rows: scan_table(detector, read_table(rows)).drift()


@pytest.mark.parametrize("n_rows", [1, 10, 30, 2000])
def test_later_rows_of_the_same_kind_have_not_drifted(drift, n_rows):
    assert [sentence for seed in range(1, 6) for sentence in drift(table(n_rows, seed))] == []


def test_a_tiny_training_table_is_no_evidence_of_drift():
    random = np.random.default_rng(0)
    detector = Detector("forest").fit(random.normal(size=(10, 30))).fitted_
    assert scan_table(detector, read_table(random.normal(size=(300, 30)))).drift() == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (pl.col("amount") * 100, ["'amount'", "mostly 3"]),
        (pl.when(pl.int_range(pl.len()) % 10 > 2).then("amount"), ["'amount'", "% of its cells are empty"]),
        (pl.col("change") * 100, ["'change'"]),
        (pl.col("distance") * 0 + 20, ["'distance'", "mostly 20"]),
        (pl.col("distance") + None, ["'distance'", "100% of its cells are empty, against 0%"]),
        (pl.col("shop") + " ltd", ["'shop'", "100% of its cells hold new values"]),
        (pl.lit("market").alias("shop"), ["'shop'", "100% of its cells hold market"]),
    ],
)
def test_a_changed_column_is_named_with_what_changed(drift, change, words):
    (sentence,) = drift(table(1000, 1).with_columns(change))
    assert all(word in sentence for word in words)


@pytest.mark.parametrize("spread", [0.5, 1, 2])
def test_tripled_amounts_have_drifted_however_widely_they_spread(spread):
    first, later = np.random.default_rng(0).lognormal(4, spread, (2, 5000, 1))
    detector = Detector().fit(first)
    with pytest.warns(DriftWarning, match="'x0'"):
        detector.scan(3 * later)
