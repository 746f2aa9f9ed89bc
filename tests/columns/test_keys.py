import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from oddrow import OddrowError
from oddrow.columns.layout import Layout, add_keys
from oddrow.columns.masks import CONTENTS, EXACT, LENGTH, OUTLINE, Detail, mask_and_shape, shapes
from oddrow.columns.roles import fit_schema
from oddrow.tables.read.frames import records_table

CELLS = ["SO-1042", " so-1042 ", "é12  ß", "a@b.c", "12.0", "x\ufffdy", "--", "7", "", " "]


def naive_mask(cell, level):
    text = re.sub(r"(?<=.)\.0$", "", " ".join(cell.split()))
    mask = re.sub(r"[^\W\d_]", "A", re.sub(r"\d", "9", text))
    if level == CONTENTS:
        return "".join(mark for mark in "A9@\ufffd" if mark in mask).replace("\ufffd", "?")
    mask = mask.replace("\ufffd", "?")
    return {EXACT: mask, OUTLINE: re.sub(r"(.)\1+", r"\1", mask), LENGTH: mask.replace("9", "A")}[level]


@pytest.mark.parametrize("level", [EXACT, OUTLINE, LENGTH, CONTENTS])
def test_shapes_follow_the_masks_that_regular_expressions_give(level):
    masks, found = zip(*(mask_and_shape(cell, Detail(level)) for cell in CELLS), strict=True)
    assert list(masks) == [naive_mask(cell, level) for cell in CELLS]
    np.testing.assert_array_equal(shapes(pl.Series([*CELLS, None]), Detail(level)), [*found, np.nan])


def widened(**columns):
    n_rows = len(next(iter(columns.values())))
    frame = pl.DataFrame({"amount": np.arange(n_rows) + 0.5, **columns})
    table = records_table(frame.to_dicts())
    schema, values = fit_schema(table, roles=dict.fromkeys(columns, "identifier"))
    schema = replace(schema, unused=tuple(replace(one, why="guessed") for one in schema.unused))
    return frame, *add_keys(Layout(schema, None), table, values)


@pytest.mark.parametrize(
    ("cells", "masks"),
    [
        ([f"SO-{n:05}" for n in range(300)], ("AA-99999",)),
        ([f"T{n}" for n in range(300)], ("A9",)),
        ([f"{n * 2654435761 % 2**32:08x}" for n in range(300)], ("AAAAAAAA",)),
        ([" ".join("abcdefghij"[int(d)] * (int(d) + 1) for d in str(n)) for n in range(300)], ("A",)),
    ],
)
def test_a_shape_is_as_fine_as_the_column_is_regular(cells, masks):
    assert [key.masks for key in widened(code=cells)[1].keys] == [masks]


def test_shared_first_letters_count_but_are_not_kept():
    _, layout, values = widened(code=[f"INV-{n:05}" for n in range(300)] + ["inv-00001", "IMV-00002"])
    assert (values[0, 1] == values[-2:, 1]).tolist() == [True, False]
    assert "inv" not in repr(layout.keys).lower()


def test_a_record_has_the_keys_of_its_row_however_it_is_typed():
    frame, layout, values = widened(zip=[f"{n % 60 * 900:05}" for n in range(300)] + ["n/a", None, "1x"])
    assert layout.kinds == ("number", "key", "shape")
    np.testing.assert_array_equal(np.vstack([layout.record(record) for record in frame.to_dicts()]), values)
    np.testing.assert_array_equal(layout.record({"amount": 1.5, "ZIP": 900}), values[1:2])
    assert np.isnan(values[-3:-1, 1:]).all()


def test_only_the_keys_that_rules_use_are_needed():
    _, layout, _ = widened(card=[f"C{n % 60:04}" for n in range(300)])
    bare = {"amount": 1.0}
    for read in (layout.record, lambda record: layout.values(records_table([record]))):
        with pytest.raises(OddrowError, match="lacks a column that the model needs: 'card'"):
            read(bare)
    for narrowed in (layout.needing([2]), layout.needing([])):
        np.testing.assert_array_equal(narrowed.record(bare), [[1, np.nan, np.nan]])
        np.testing.assert_array_equal(narrowed.values(records_table([bare])), [[1, np.nan, np.nan]])
    assert layout.needing([]).input_names == replace(layout, keys=()).input_names == ["amount"]
