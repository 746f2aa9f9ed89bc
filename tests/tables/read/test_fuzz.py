"""Header and type inference on generated files. Set ODDROW_FUZZ to a number of examples for a longer run."""

import contextlib
import csv
import io
import os

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from oddrow.errors import OddrowError
from oddrow.methods.classic.encoder import fit_encoder
from oddrow.tables.read.opening import read_table
from tests.tables.samples import fitted, saved

fuzz = settings(
    max_examples=int(os.environ.get("ODDROW_FUZZ", 60)),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
PIECES = [
    *',,;\t\n\n\r"  .-/:%$01239é\0',
    "a",
    "id",
    "date",
    "Total",
    "NA",
    "1,234",
    "1.5",
    "01/02/2024",
    "2024-01-31",
    "yes",
    "inf",
    "1e308",
    "9" * 20,
]
CELLS = st.lists(st.sampled_from(PIECES), max_size=2).map("".join)


def as_text(rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


GRIDS = st.integers(1, 4).flatmap(
    lambda width: st.lists(st.lists(CELLS, min_size=width, max_size=width), min_size=2, max_size=12)
)


@fuzz
@given(
    st.one_of(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), GRIDS.map(as_text), st.binary(max_size=40))
)
def test_any_file_is_read_consistently_or_refused(tmp_path, content):
    path = saved(tmp_path, content)
    try:
        schema, values = fitted(path)
    except OddrowError as error:
        assert "\n" not in str(error)
        return
    schema.check()
    readable = np.where(np.isinf(values), np.nan, values)
    (encoder := fit_encoder(schema, readable)).check(len(schema.columns))
    assert np.isfinite(encoder.features(readable)).all()
    assert_array_equal(schema.values(read_table(path, keep_text=True)), values)
    cells = read_table(path).cells()
    assert cells.height == len(values)
    for record in cells.head(3).to_dicts():
        with contextlib.suppress(OddrowError):
            assert_array_equal(schema.record(record), schema.values(read_table([record]))[0])


NAMES = st.sampled_from(["amount", "Net Amount", "V1", "Sensor 2", "größe", "price, net", "x"])
WORDS = st.sampled_from(["red", "dark blue", "a;b", "c,d", 'the "one"', "two\nlines", "Total"])


@fuzz
@given(
    names=st.lists(NAMES, min_size=1, max_size=3, unique=True),
    rows=st.lists(
        st.tuples(WORDS, st.lists(st.integers(-(10**8), 10**8), min_size=3, max_size=3)), min_size=1, max_size=8
    ),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([("", "."), (",", "."), (".", ","), ("", ","), (" ", ",")]),
    title=st.sampled_from([[], [["Report"]], [["Report"], [], ["Exported:", "2024-01-31"], []]]),
)
def test_a_table_survives_any_way_of_saving_it(tmp_path, names, rows, separator, marks, title):
    rows = [*rows, ("red", [1, 2, 3])]
    spelling = str.maketrans(dict(zip(",.", marks, strict=True)))
    body = [[word, *(f"{cents / 100:,.2f}".translate(spelling) for cents in row[: len(names)])] for word, row in rows]
    schema, values = fitted(saved(tmp_path, as_text([*title, ["kind", *names], *body], separator)))
    assert_array_equal(
        values[:, list(map(schema.index, names))], np.array([row[: len(names)] for _, row in rows]) / 100
    )
