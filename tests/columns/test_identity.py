import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from oddrow.columns.identity import cell_key, cell_keys


@given(st.lists(st.text("001-.,  \t\xa0\x1cAb\xdf/N", max_size=6), min_size=50, max_size=200))
@settings(max_examples=40, deadline=None, derandomize=True)
def test_a_column_has_the_keys_of_its_cells(cells):
    assert cell_keys(pl.Series(cells)).to_list() == list(map(cell_key, cells))
