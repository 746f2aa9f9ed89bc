import numpy as np
import polars as pl

from oddrow.columns import census
from oddrow.columns.census import BatchCensus, Census
from oddrow.tables.read.opening import read_table


def as_dict(counts):
    return None if counts is None else dict(counts.iter_rows())


def test_batches_add_up_to_the_counts_of_the_whole(monkeypatch):
    monkeypatch.setattr(census, "MAX_DISTINCT", 500)
    rng = np.random.default_rng(1)
    frame = pl.DataFrame(
        {
            "shop": rng.choice(["bakery", "fuel", "shop 7"], 3000),
            "vendor": rng.integers(0, 400, 3000),
            "invoice": np.arange(3000),
            "amount": [f"{amount:.3f}" for amount in rng.random(2999)] + ["pending"],
            "paid": rng.random(3000) < 0.5,
            "gap": pl.repeat(None, 3000, dtype=pl.String, eager=True),
            "rate": rng.choice([0.5, 1.5], 3000),
        }
    )
    first, second = BatchCensus(["rate"]), BatchCensus(["rate"])
    for place, batch in enumerate(frame.iter_slices(100)):
        (first, second)[place % 2].add(read_table(batch))
    merged, whole = first.merge(second), Census(read_table(frame))
    assert merged.n_rows == 3000
    for name in frame.columns:
        assert as_dict(merged.counts(name)) == as_dict(whole.counts(name))
        assert as_dict(merged.words(name)) == as_dict(whole.words(name))
    assert (merged.counts("invoice"), as_dict(merged.words("amount"))) == (None, {"pending": 1})
    assert merged.counts("vendor")["count"].sum() == 3000


def test_a_wide_table_gives_up_its_most_varied_columns_first(monkeypatch):
    monkeypatch.setattr(census, "_MOST_CELLS", 100)
    frame = pl.DataFrame({f"of {size}": np.arange(400) % size for size in (3, 200, 40, 90)})
    counted = BatchCensus().add(read_table(frame))
    assert [counted.counts(name) is None for name in frame.columns] == [False, True, False, True]
