"""A few unreadable cells are marked, many are an error, and the size of the batches plays no part."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from oddrow.columns.roles import fit_schema
from oddrow.errors import OddrowError
from oddrow.tables.read.opening import read_table
from oddrow.tables.table import Table

N = 200
CLEAN = {
    "number": [f"{7.31 * row % 400:.2f}" for row in range(N)],
    "time": [f"2024-{1 + row % 12:02}-{1 + row % 28:02} {row % 24:02}:10:00" for row in range(N)],
}
GARBLED = {
    "number": ["1O4.20", "x00%", "inf", "-inf", "1e999", "104.2.0", "12 34", "1,2,3"],
    "time": ["7:10aDec 1", "2024-02-30 10:00:00", "2O24-01-01 10:00:00", "2024-01-01 10:61:00"],
}


@st.composite
def dirty_columns(draw):
    role = draw(st.sampled_from(list(CLEAN)))
    faults = draw(st.dictionaries(st.integers(0, N - 1), st.sampled_from(GARBLED[role]), min_size=1, max_size=40))
    return role, faults, pl.DataFrame({"x": [faults.get(row, cell) for row, cell in enumerate(CLEAN[role])]})


def batches(frame, size):
    origin = read_table(frame).origin
    for start in range(0, N, size):
        rows = range(start, min(N, start + size))
        yield Table(frame[start : rows.stop], origin, row_numbers=rows, whole=lambda: frame.iter_slices(size))


@given(dirty_columns(), st.sampled_from([7, 64, 199]))
@settings(max_examples=40, deadline=None, derandomize=True)
def test_a_few_are_marked_and_many_are_named_by_every_route(column, size):
    role, faults, frame = column
    schema, expected = fit_schema(read_table({"x": CLEAN[role]}))
    expected = np.where(np.isin(np.arange(N), list(faults))[:, None], np.inf, expected)
    routes = [
        lambda: fit_schema(read_table(frame))[1],
        lambda: schema.values(read_table(frame)),
        lambda: np.vstack([schema.values(batch) for batch in batches(frame, size)]),
    ]
    for route in routes:
        if len(faults) <= N / 20:
            assert_array_equal(route(), expected)
        else:
            with pytest.raises(OddrowError, match=f"column 'x', row {min(faults) + 1}: '{faults[min(faults)]}' is not"):
                route()
    assert_array_equal([schema.record(record) for record in frame.to_dicts()], expected)


@pytest.mark.parametrize("source", [{"x": [1.5, np.inf]}, {"x": ["1.5", "-inf"]}, np.array([[1.5], [-np.inf]])])
def test_infinity_of_either_sign_is_unreadable(source):
    assert_array_equal(fit_schema(read_table(source))[1], [[1.5], [np.inf]])
