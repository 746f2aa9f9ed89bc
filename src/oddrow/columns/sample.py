"""A sample of the cells of a file that is too large to load, from which its columns' roles are guessed."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from oddrow.tables.read.source import Source, compact
from oddrow.tables.table import Table

_OWN_STREAM = int.from_bytes(b"oddrow")


def own_generator(seed: int) -> np.random.Generator:
    """Random numbers that are unrelated to ``default_rng(seed)``, from which the table itself may have been drawn."""
    return np.random.default_rng([_OWN_STREAM, seed])


def sample_rows(source: Source, n_rows: int, seed: int, batches: Iterable[Table] | None = None) -> Table:
    """A uniform sample in file order, the same however the file divides into batches."""
    random = own_generator(seed)
    parts: list[pl.DataFrame] = []
    draws, numbers, bar = np.zeros(0), np.zeros(0, np.int64), 1.0

    def keep_lowest() -> None:
        nonlocal parts, draws, numbers, bar
        kept = np.sort(np.argsort(draws)[:n_rows])
        parts, draws, numbers = [compact(pl.concat(parts)[kept])], draws[kept], numbers[kept]
        bar = draws.max() if len(draws) == n_rows else 1.0

    for batch in source.batches() if batches is None else batches:
        drawn = random.random(batch.n_rows)
        rows = np.flatnonzero(drawn < bar)
        parts.append(compact(batch.frame[rows]))
        draws, numbers = np.append(draws, drawn[rows]), np.append(numbers, rows + batch.first_row)
        if len(draws) > 1.5 * n_rows:
            keep_lowest()
    keep_lowest()
    return source.table_type(parts[0], source.origin, row_numbers=numbers, whole=source.frames)
