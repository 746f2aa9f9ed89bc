"""The labelled sets, each cut into a half to review and a half that stays unseen."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

_FEWEST_ANOMALIES = 40  # with fewer, the unseen half's average precision is mostly luck
# The tables whose publishers name an entity and a time.
_HISTORIES = {
    "customs_declarations": {"entity": "Importer ID", "time": "Date"},
    "handbook_cards": {"entity": "CUSTOMER_ID", "time": "TX_DATETIME"},
    "medicare_inpatient": {"entity": "Provider", "time": "ClaimStartDt"},
}


@dataclass
class LabelledSet:
    """Rows in random order. The first ``half`` are for review."""

    name: str
    table: pl.DataFrame
    labels: np.ndarray
    options: dict[str, str] = field(default_factory=dict)

    @property
    def half(self) -> int:
        return len(self.labels) // 2

    @cached_property
    def matrix(self) -> np.ndarray:
        """For the peers, which take only numbers: text as its alphabetical rank, and the median in each gap."""
        numbers = self.table.with_columns(pl.col(pl.String).rank("dense")).select(pl.all().to_physical().cast(float))
        cells = np.ma.masked_invalid(numbers.to_numpy(order="c"))
        return np.where(cells.mask, np.ma.median(cells, axis=0).filled(0), cells.data)

    def known(self, n_anomalies: int, n_normal: int) -> np.ndarray | None:
        """So many rows of each kind from the first half, if it has them."""
        anomalies, normal = (np.flatnonzero(self.labels[: self.half] == label) for label in (1, 0))
        if len(anomalies) < n_anomalies or len(normal) < n_normal:
            return None
        return np.sort(np.concatenate([anomalies[:n_anomalies], normal[:n_normal]]))


def arrays(folder: Path, places: slice = slice(None)) -> Iterator[LabelledSet]:
    """The sets in a folder of .npz files with arrays X and y."""
    for path in sorted(folder.glob("*.npz"))[places]:
        with np.load(path) as stored:
            rows, labels = stored["X"].astype(np.float64), stored["y"].ravel().astype(np.int64)
        if labels.sum() >= _FEWEST_ANOMALIES:
            yield _shuffled(path.stem, pl.from_numpy(rows, orient="row"), labels)


def tables(folder: Path) -> Iterator[LabelledSet]:
    """The raw tables in a folder of Parquet files with a column named label."""
    for path in sorted(folder.glob("*.parquet")):
        table = pl.read_parquet(path)
        yield _shuffled(path.stem, table.drop("label"), table["label"].cast(pl.Int64).to_numpy())


def _shuffled(name: str, table: pl.DataFrame, labels: np.ndarray, most_rows: int = 100_000) -> LabelledSet:
    order = np.random.default_rng(0).permutation(len(labels))[:most_rows]
    return LabelledSet(name, table[order], labels[order], _HISTORIES.get(name, {}))
