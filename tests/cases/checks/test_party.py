import numpy as np
import polars as pl
import pytest

from tests.cases.ledgers import found, paid, with_rows


@pytest.mark.parametrize("count", [10, 28, 200])
def test_an_invented_vendor_comes_first_at_any_count(count):
    rng = np.random.default_rng(count)
    days = np.sort(7 * rng.integers(20, 40, count) + rng.integers(5, size=count))
    rows = [paid(day, 100 * rng.integers(20, 60), f"{101 + place}", "Zenith") for place, day in enumerate(days)]
    case = found(with_rows(*rows), "party")[0]
    assert case["party"] == "Zenith"
    assert len(case["rows"]) >= 0.8 * count
    for words in ("first appears on", "round amounts", "next invoice", "all are with buyer E100"):
        assert words in case["reason"]


def test_a_party_that_is_merely_big_and_a_landlord_are_not_listed():
    rng = np.random.default_rng(0)
    days = 7 * rng.integers(40, size=600) + rng.integers(5, size=600)
    big = [paid(day, round(rng.lognormal(8, 1), 2), vendor="Giant", buyer=f"E10{day % 10}") for day in days]
    rent = [paid(100 + 30.4 * month, 9000, f"R{month}", "Landlord") for month in range(6)]
    assert not found(with_rows(*big, *rent), "party")


def test_a_seller_whose_prices_are_off_is_listed_and_one_who_sells_much_is_not():
    rng = np.random.default_rng(0)
    sellers, products = rng.integers(40, size=2000), rng.integers(30, size=2000)
    quantities = np.ceil(rng.lognormal(3, 0.8, 2000)) * np.where(sellers == 1, 50, 1)
    is_off = (sellers == 2) & (rng.random(2000) < 0.3)
    prices = rng.lognormal(3, 1, 30)[products] * rng.lognormal(0, 0.05, 2000) * np.where(is_off, 0.5, 1)
    columns = {"salesperson": [f"S{one}" for one in sellers], "b": [f"P{one}" for one in products]}
    (case,) = found(pl.DataFrame(columns | {"c": quantities, "d": (prices * quantities).round(2)}), "party")
    assert (case["party"], case["rows"]) == ("S2", (np.flatnonzero(is_off) + 1).tolist())
