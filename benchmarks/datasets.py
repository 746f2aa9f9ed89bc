"""The public data sets, read in place from a folder, and synthetic ones."""

from pathlib import Path

import numpy as np
import polars as pl

CREDIT_CARD_ROWS = 284_807
# A name's label column and its files, best first. Every other name is a file of ADBench.
_TABLES = {
    "creditcard": ("Class", ["creditcard.csv", "creditcard.parquet"]),
    "http": ("attack", ["http.csv.gz"]),
    "cancer": ("diagnosis", ["cancer.csv"]),
}


def labelled(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A set's rows as C-ordered float64, and its labels (1 is an anomaly)."""
    if name not in _TABLES:
        return adbench(folder, name)
    label, files = _TABLES[name]
    path = next((folder / file for file in files if (folder / file).exists()), folder / files[-1])
    table = pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path, infer_schema_length=None)
    return table.drop(label).cast(pl.Float64).to_numpy(order="c"), table[label].cast(pl.Int64).to_numpy()


def adbench(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(folder / "adbench" / f"{name}.npz") as arrays:
        return np.ascontiguousarray(arrays["X"], np.float64), arrays["y"].astype(np.int64).ravel()


def credit_card_at_full_size(folder: Path) -> np.ndarray:
    """The credit card rows; a subset is resampled to the full file's length, with jitter of a tenth of each spread."""
    rows, _ = labelled(folder, "creditcard")
    if len(rows) >= CREDIT_CARD_ROWS:
        return rows
    random = np.random.default_rng(0)
    drawn = rows[random.integers(len(rows), size=CREDIT_CARD_ROWS)]
    return drawn + random.normal(size=drawn.shape) * 0.1 * rows.std(axis=0)


def gaussian(n_rows: int, n_columns: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns))


def correlated(n_rows: int, n_columns: int) -> np.ndarray:
    """Columns that share up to eight skewed causes, and have as much noise of their own, as measurements tend to."""
    random, n_causes = np.random.default_rng(0), min(n_columns, 8)
    mixture = random.normal(size=(n_causes, n_columns)) / n_causes**0.5
    rows = (random.exponential(size=(n_rows, n_causes)) - 1) @ mixture
    rows += random.normal(size=rows.shape)
    return rows


def mostly_text(n_rows: int) -> pl.DataFrame:
    """Two numbers, and ten columns of words with from 4 to about 2,000 values."""
    random = np.random.default_rng(0)
    words = {
        f"text{column}": "kind " + pl.Series(random.zipf(1.3, n_rows) % 2 ** (column + 2)).cast(pl.String)
        for column in range(10)
    }
    return pl.DataFrame({"amount": random.lognormal(3, 1, n_rows).round(2), "age": random.normal(size=n_rows), **words})


def standardised(rows: np.ndarray) -> np.ndarray:
    spread = rows.std(axis=0)
    return (rows - rows.mean(axis=0)) / np.where(spread > 0, spread, 1)
