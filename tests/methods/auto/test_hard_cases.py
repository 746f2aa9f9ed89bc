"""Tables on which a plainer design ranks or flags the wrong rows."""

import re

import numpy as np
import polars as pl
import pytest

import oddrow


def scan(**columns):
    return oddrow.scan(pl.DataFrame(columns))


def noise(n_rows, n_columns, seed=1):
    return {f"x{at}": cells for at, cells in enumerate(np.random.default_rng(seed).normal(size=(n_columns, n_rows)))}


def ledger(n_rows=10_000):
    """Skewed amounts from 300 vendors, each with its own price level."""
    random = np.random.default_rng(0)
    vendor = random.choice(300, n_rows, p=(shares := 1 / np.arange(3, 303)) / shares.sum())
    amount = random.lognormal(random.normal(3.5, 0.8, 300)[vendor], 0.7).round(2)
    office = random.choice(["north", "south", "east", "west"], n_rows, p=[0.6, 0.25, 0.1, 0.05])
    return pl.DataFrame({"shop": [f"shop {one}" for one in vendor], "office": office, "amount": amount})


def test_a_repeated_fraud_fades_slowly_and_never_disappears():
    random = np.random.default_rng(1)  # rare codes crowd the top, as they do in a real ledger
    codes = {f"code{at}": [f"kind {one}" for one in random.zipf(2, 10_000) % 200] for at in range(6)}
    table, best = ledger().hstack(pl.DataFrame(codes)), []
    for count in (1, 7, 8, 14, 15, 16, 30, 100, 400):
        amounts = np.random.default_rng(count).normal(4000, 100, count).round(2)
        fraud = pl.DataFrame(
            {"shop": "new shop", "office": "north", "amount": amounts, **dict.fromkeys(codes, "kind 1")}
        )
        ranks = oddrow.scan(pl.concat([table, fraud]))["anomaly_score"].rank("min", descending=True)
        best.append(ranks[len(table) :].min())
    assert max(best) <= 0.02 * len(table)


def test_amounts_that_are_odd_for_their_shop_outrank_the_largest():
    table = ledger()
    usual = table.group_by("shop").agg(pl.col("amount").median(), pl.len()).filter(pl.col("len") > 50)
    odd = usual.bottom_k(5, by="amount").select("shop", office=pl.lit("north"), amount=pl.col("amount") * 50)
    result = oddrow.scan(pl.concat([odd, table]))
    assert odd["amount"].max() < table["amount"].top_k(10).min()
    assert result["anomaly_score"].rank("max", descending=True)[:5].max() <= 10
    assert result["is_anomaly"][5:].sum() <= 5


@pytest.mark.parametrize("spread", [0.5, 1, 2])
@pytest.mark.parametrize("n_columns", [1, 4])
def test_skewed_noise_raises_almost_nothing(spread, n_columns):
    rows = np.random.default_rng(0).lognormal(0, spread, (4000, n_columns))
    assert oddrow.scan(rows)["is_anomaly"].mean() <= 0.005


def test_a_huge_cell_does_not_hide_a_large_one_in_a_column_of_zeros():
    random = np.random.default_rng(0)
    fee = np.where(random.random(4000) < 0.05, random.uniform(10, 100, 4000), 0).round(2)
    fee[:2] = 50_000, 1e7
    assert scan(fee=fee, **noise(4000, 3))["is_anomaly"].arg_true().to_list() == [0, 1]


@pytest.mark.parametrize(("n_rows", "n_wild"), [(10, 1), (100, 1), (1500, 1), (1500, 20)])
@pytest.mark.parametrize("others", [0, 2])
def test_a_huge_fee_among_equal_ones_is_flagged(n_rows, n_wild, others):
    result = scan(fee=np.where(np.arange(n_rows) < n_wild, 2.5e9, 2.5), **noise(n_rows, others))
    assert result["is_anomaly"].arg_true().to_list() == list(range(n_wild))
    assert result["reason"][0].startswith("fee 2,500,000,000")


@pytest.mark.parametrize("share", [0.03, 0.08])
@pytest.mark.parametrize("others", [0, 1, 5])
def test_ordinary_discounts_are_not_flagged(share, others):
    random = np.random.default_rng(0)
    discount = np.where(random.random(4000) < share, random.uniform(5, 30, 4000), 0).round(2)
    assert scan(discount=discount, **noise(4000, others)).filter(discount > 0)["is_anomaly"].mean() <= 0.03


@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, -1, -1), (1, -1, 1)])
def test_a_dear_coffee_is_flagged_beside_houses(signs):
    random = np.random.default_rng(0)
    kind = np.append(0, random.choice(3, 1999, p=[0.04, 0.48, 0.48]))
    amount = (np.array([4, 300_000, 250_000]) * signs)[kind] * random.lognormal(0, 0.2, 2000)
    amount[0] = 400 * signs[0]
    result = scan(kind=np.array(["coffee", "house", "flat"])[kind], amount=amount.round(2))
    assert result["is_anomaly"].arg_true().to_list() == [0]
    assert "coffee" in result["reason"][0]


@pytest.mark.parametrize("n_rows", [600, 3000])
def test_a_group_of_huge_amounts_is_flagged_beside_many_columns_of_noise(n_rows):
    random = np.random.default_rng(0)
    amount = np.append(random.uniform(2e5, 9e5, 30), random.lognormal(4, 0.62, n_rows - 30)).round(2)
    assert scan(amount=amount, **noise(n_rows, 80))["is_anomaly"].arg_true().to_list() == list(range(30))


@pytest.mark.parametrize("n_rows", [3000, 50_000])
def test_the_order_of_the_rows_changes_no_score(n_rows):
    table, order = ledger(n_rows), np.random.default_rng(0).permutation(n_rows)
    assert oddrow.scan(table[order])["anomaly_score"].equals(oddrow.scan(table)["anomaly_score"][order])


def test_columns_that_repeat_one_fact_count_once():
    table = ledger(4000).with_columns(amount=pl.when(pl.int_range(pl.len()) == 0).then(90_000).otherwise("amount"))
    repeated = table.with_columns(billed=pl.col("amount"), tax=(pl.col("amount") / 5).round(2))
    once, thrice = (oddrow.scan(one)["anomaly_score"][0] for one in (table, repeated))
    assert 0.8 < thrice / once < 1.2


@pytest.mark.parametrize("method", ["auto", "forest", "lof"])
@pytest.mark.parametrize(("fitted", "scored"), [(pl.Float64, pl.Float32), (pl.Float32, pl.Float64)])
@pytest.mark.filterwarnings("error::oddrow.DriftWarning")
def test_a_constant_is_the_same_in_float32(method, fitted, scored):
    table = pl.DataFrame(noise(300, 2)).with_columns(rate=0.3)
    detector = oddrow.Detector(method).fit(table.cast({"rate": fitted}))
    assert (
        detector.anomaly_score(table.cast({"rate": scored})) == detector.anomaly_score(table.cast({"rate": fitted}))
    ).all()
    assert detector.scan(table.with_columns(rate=0.3001))["is_anomaly"].all()


@pytest.mark.parametrize("method", ["forest", "robust", "extended"])
def test_a_forest_flags_a_wild_cell_that_its_trees_never_saw(method):
    price = np.append(1e12, np.random.default_rng(0).normal(100, 5, 4999))
    result = oddrow.scan(pl.DataFrame({"price": price, **noise(5000, 5)}), method=method)
    assert result["anomaly_score"].arg_max() == 0
    assert result.select("is_anomaly", "top_column").row(0) == (True, "price")


def test_an_odd_combination_quotes_figures_that_the_table_bears_out():
    table = (
        pl.DataFrame(noise(3000, 4)).with_columns(x1=pl.col("x0") + 0.4 * pl.col("x1")).with_columns(pl.all().round(2))
    )
    odd = pl.DataFrame({"x0": 1.2, "x1": -1.3, "x2": 0.0, "x3": 0.0})
    reason = oddrow.Detector().fit(table).scan(odd, rate=1)["reason"][0]
    given, start, end, name, low, high = re.search(
        r"where (\w+) is (\S+) to (\S+), (\w+) is usually (\S+) to (\S+)$", reason
    ).groups()
    like = table.filter(pl.col(given).is_between(float(start), float(end)))
    assert like[name].is_between(float(low), float(high)).mean() > 0.7
    assert float(start) <= odd[given][0] <= float(end) and not float(low) <= odd[name][0] <= float(high)


def test_a_rare_hour_and_an_empty_cell_quote_their_shares():
    seconds = (
        1_700_006_400 + np.arange(2000) % 50 * 86_400 + np.where(np.arange(2000) < 2, 3, 9 + np.arange(2000) % 8) * 3600
    )
    table = pl.DataFrame({"at": pl.from_epoch(pl.Series(seconds)), "size": [5.5, 6.5, None, *[5.5, 6.5] * 998, 5.5]})
    reasons = oddrow.scan(table, top=3)["reason"]
    assert "an hour with few rows (0.1% of rows)" in reasons[0]
    assert reasons[2].startswith("size is empty (0.05% of rows)")
