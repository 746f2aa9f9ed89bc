import polars as pl
import pytest

from benchmarks import frauds
from oddrow.demo_data import FRAUD_KINDS, demo_transactions


def test_the_demo_is_repeatable_in_time_order_and_evenly_planted():
    table = demo_transactions(2000, 30)
    assert table.equals(demo_transactions(2000, 30)) and not table.equals(demo_transactions(2000, 30, seed=1))
    assert table.height == 2000 and table["time"].is_sorted()
    assert dict(table.filter(pl.col("is_fraud") == 1)["fraud_kind"].value_counts().rows()) == dict.fromkeys(
        FRAUD_KINDS, 6
    )


@pytest.mark.parametrize("generator", frauds.GENERATORS)
def test_most_planted_frauds_reach_a_top_100_that_seeds_agree_on(generator):
    first, second = (frauds.scan(generator(0), seed)[:100] for seed in (0, 1))
    assert (first["planted"] != "").sum() >= 50
    assert len(set(first["row"]) & set(second["row"])) >= 90


def test_a_burst_is_explained_by_the_card_s_history():
    burst = frauds.scan(frauds.demo(0)).filter(pl.col("is_anomaly"), planted="card testing")
    assert burst["reason"].str.contains("earlier rows for this owner within the (?:hour|day)").any()
