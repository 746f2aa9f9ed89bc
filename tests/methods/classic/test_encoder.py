import dataclasses

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oddrow.errors import OddrowError
from oddrow.methods.classic.encoder import fit_encoder
from oddrow.tables.read.opening import read_table
from tests.tables.samples import fitted, payments


def encoded(training, later=None):
    schema, values = fitted(training)
    encoder = fit_encoder(schema, values)
    encoder.check(len(schema.columns))
    values = values if later is None else schema.values(read_table(later))
    return encoder, values, encoder.features(values)


def test_clean_numbers_are_not_copied():
    rows = np.random.default_rng(0).normal(size=(150, 3))
    encoder, _, features = encoded(rows)
    assert np.shares_memory(features, rows)
    assert_array_equal([encoder.lows, encoder.highs], [rows.min(axis=0), rows.max(axis=0)])


def test_a_category_is_one_feature_and_a_new_value_is_the_rarest():
    features = encoded({"kind": ["a"] * 6 + ["b"] * 3 + [None]}, {"kind": ["a", "b", None, "c"]})[2]
    assert_allclose(features[:, 0], -np.log([0.6, 0.3, 0.1, 0.05]))


def test_a_time_gives_hour_and_weekday_and_later_is_not_odd_in_itself():
    encoder, _, features = encoded(payments().select("time"), {"time": ["2030-01-05 03:30"]})
    assert encoder.parts == ("value", "hour", "weekday")
    assert_array_equal(features[0], [encoder.highs[0], 3.5, 5])
    assert_array_equal(encoder.to_columns(np.ones((1, 3))), [[3]])


def test_emptiness_is_evidence_only_where_it_was_rare():
    numbers = np.linspace(0, 10, 301)
    training = {
        "a_never": numbers,
        "b_once": np.r_[numbers[:-2], np.nan, 10],
        "c_often": np.where(abs(numbers - 5) > 2, np.nan, numbers),
    }
    features = encoded(training, {name: [None] for name in training})[2]
    assert_allclose(features[0], [20, 20, 5], atol=0.05)


def test_constant_columns_change_no_feature_but_their_changes_are_seen():
    padded = payments().with_columns(a=7.5, b=pl.lit("same"), c=pl.lit(None, pl.String))
    assert_array_equal(encoded(padded)[2], encoded(payments())[2])
    encoder, values, _ = encoded(padded)
    assert not encoder.novelties(values).any()
    encoder, values, _ = encoded(padded, padded.head(1).with_columns(a=8, b=pl.lit("other"), c=1, items=None))
    assert_array_equal(np.flatnonzero(encoder.novelties(values)), [0, 2, 3, 5])


def test_identical_rows_still_have_a_feature():
    assert encoded({"x": [2.5] * 3, "kind": ["a"] * 3})[2].shape == (3, 1)


@pytest.mark.parametrize(
    "change",
    [{"sources": np.full(8, 99)}, {"fills": np.full(8, np.nan)}, {"parts": ("rarity",) * 8}, {"lows": np.zeros(1)}],
)
def test_a_damaged_encoder_fails_its_check(change):
    with pytest.raises(OddrowError, match="damaged"):
        dataclasses.replace(encoded(payments())[0], **change).check()
