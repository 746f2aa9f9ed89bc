import numpy as np
import polars as pl
import pytest

from oddrow.columns.distinct import DistinctCells


@pytest.mark.parametrize("n_values", [0, 1, 50, 200_000])
@pytest.mark.parametrize("dtype", [pl.String, pl.Float64])
def test_the_distinct_cells_rebuild_the_column(n_values, dtype):
    cells = pl.Series(np.random.default_rng(0).integers(n_values + 1, size=2 * n_values)).replace(1, None).cast(dtype)
    distinct = DistinctCells.of(cells)
    assert distinct.cells.equals(cells.unique(maintain_order=True))
    assert distinct.cells.gather(distinct.places).equals(cells)
    assert distinct.counts.tolist() == cells.unique_counts().to_list()
