"""Uniform samples of tables that are too large to hold."""

import numpy as np

_TRAINING_BYTES = 96 * 2**20
_FEWEST_TRAINING_ROWS, _MOST_TRAINING_ROWS = 512, 250_000


def training_rows(row_bytes: float) -> int:
    """How many rows of this size a model is fitted to, where it cannot be fitted to all."""
    return int(np.clip(_TRAINING_BYTES // row_bytes, _FEWEST_TRAINING_ROWS, _MOST_TRAINING_ROWS))


class RowSample:
    """A uniform sample of every row offered: each draws a random key, and the lowest keys stay."""

    def __init__(self, n_columns: int, size: int) -> None:
        self.values = np.empty((0, n_columns))
        self._keys = np.empty(0)
        self._size = size
        self._rng = np.random.default_rng(0)

    def offer(self, values: np.ndarray, rows: np.ndarray) -> None:
        drawn = self._rng.random(len(rows))
        if len(self._keys) == self._size:
            rows, drawn = rows[low := drawn < self._keys[-1]], drawn[low]
        keys = np.concatenate([self._keys, drawn])
        kept = np.argpartition(keys, self._size)[: self._size] if len(keys) > self._size else np.arange(len(keys))
        kept = kept[np.argsort(keys[kept])]  # any first few are then a uniform sample too
        is_new = kept >= len(self._keys)
        merged = np.empty((len(kept), values.shape[1]))
        merged[~is_new], merged[is_new] = self.values[kept[~is_new]], values[rows[kept[is_new] - len(self._keys)]]
        self.values, self._keys = merged, keys[kept]
