"""How many of 60 planted frauds reach the top 100 of 20,000 synthetic rows, in the demo and in two other generators.

All three were watched while the default method was designed.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

import oddrow
from benchmarks import harness
from oddrow.demo_data import demo_transactions

_ROWS, _PER_KIND, _SEEDS = 20_000, 12, 5
_START, _HOUR, _DAY = 1_735_689_600, 3600, 86_400


def demo(seed: int) -> pl.DataFrame:
    return demo_transactions(seed=seed).drop("is_fraud").rename({"card_id": "owner", "fraud_kind": "planted"})


def _plant(random: np.random.Generator, *kinds: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's kind of fraud, and the rows of each kind."""
    rows = random.choice(_ROWS, (len(kinds), _PER_KIND), replace=False)
    planted = np.full(_ROWS, "", object)
    planted[rows] = np.array(kinds)[:, None]
    return planted.astype(str), rows


def _table(seconds: np.ndarray, **columns: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(columns).with_columns(time=pl.from_epoch(pl.Series(_START + seconds.astype(int)))).sort("time")


def bank_cards(seed: int) -> pl.DataFrame:
    """Cards of very different wealth, 600 merchants in 15 trades, heavy tails, refunds, and honest trips abroad."""
    random = np.random.default_rng(seed)
    owner = random.integers(900, size=_ROWS)
    merchant = random.choice(600, _ROWS, p=(weights := 1 / np.arange(5, 605)) / weights.sum())
    trade_prices = np.geomspace(4, 500, 15)
    spread = (
        random.standard_t(8, _ROWS) * 0.4 + random.normal(0, 0.35, 900)[owner] + random.normal(0, 0.2, 600)[merchant]
    )
    amount = trade_prices[merchant % 15] * np.exp(spread) * np.where(random.random(_ROWS) < 0.01, -1, 1)
    abroad = random.random(_ROWS) < 0.03
    distance = np.where(abroad, random.uniform(300, 2500, _ROWS), random.exponential(12, _ROWS))
    seconds = random.integers(90, size=_ROWS) * _DAY + random.vonmises(0.6, 2, _ROWS) * 12 / np.pi * _HOUR + 12 * _HOUR
    planted, (huge, wrong, far, night, burst) = _plant(random, "huge", "wrong trade", "far", "night", "burst")
    amount[huge] = random.uniform(15_000, 50_000, _PER_KIND)
    merchant[wrong], amount[wrong] = random.integers(3, size=_PER_KIND), random.uniform(300, 600, _PER_KIND)
    abroad[far], distance[far] = True, random.uniform(7000, 16_000, _PER_KIND)
    step = np.arange(_PER_KIND) % 4
    owner[night], merchant[night] = np.repeat(owner[night[::4]], 4), 11 + 15 * random.integers(9, size=_PER_KIND)
    seconds[night] = np.repeat(seconds[night[::4]] // _DAY * _DAY, 4) + 2.5 * _HOUR + 500 * step
    amount[night] = random.uniform(900, 2500, _PER_KIND)
    owner[burst], seconds[burst] = owner[burst[0]], seconds[burst[0]] + 25 * np.arange(_PER_KIND)
    amount[burst] = random.uniform(0.5, 2, _PER_KIND)
    return _table(
        seconds,
        owner=np.char.add("card ", owner.astype(str)),
        merchant=np.char.add("shop ", merchant.astype(str)),
        trade=np.char.add("trade ", (merchant % 15).astype(str)),
        amount=amount.round(2),
        abroad=abroad,
        distance=distance.round(1),
        planted=planted,
    )


def expense_claims(seed: int) -> pl.DataFrame:
    """Staff who claim on working days, mostly in their own office's currency, with tax that follows the amount."""
    random = np.random.default_rng(seed)
    owner = random.integers(250, size=_ROWS)
    kinds = np.array(["meal", "taxi", "hotel", "flight", "supplies", "parking"])
    kind = random.choice(6, _ROWS, p=[0.35, 0.2, 0.12, 0.08, 0.15, 0.1])
    amount = random.gamma(5, np.array([25, 22, 160, 420, 45, 9])[kind] / 5)
    currency = np.where(random.random(_ROWS) < 0.04, random.integers(3, size=_ROWS), owner % 3)
    day = 7 * random.integers(26, size=_ROWS) + np.where(
        random.random(_ROWS) < 0.02, 3, random.choice([0, 1, 2, 5, 6], _ROWS)
    )
    seconds = day * _DAY + random.normal(13, 2.5, _ROWS) * _HOUR
    planted, (huge, wrong, tax, night, split) = _plant(random, "huge", "wrong kind", "tax", "night", "split")
    amount[huge] = random.uniform(5000, 20_000, _PER_KIND)
    kind[wrong], amount[wrong] = random.choice([0, 1, 5], _PER_KIND), random.uniform(250, 600, _PER_KIND)
    seconds[night] = (day[night] // 7 * 7 + 4) * _DAY + random.uniform(1, 4, _PER_KIND) * _HOUR
    amount[night] *= 3
    owner[split], kind[split], amount[split] = np.repeat(owner[split[::6]], 6), 4, random.uniform(95, 99.99, _PER_KIND)
    seconds[split] = np.repeat(seconds[split[::6]], 6) + 70 * (np.arange(_PER_KIND) % 6)
    currency[split] = owner[split] % 3
    taxes = 0.2 * amount
    taxes[tax] *= random.uniform(3, 5, _PER_KIND)
    return _table(
        seconds,
        owner=np.char.add("employee ", owner.astype(str)),
        kind=kinds[kind],
        currency=np.array(["EUR", "GBP", "USD"])[currency],
        amount=amount.round(2),
        tax=taxes.round(2),
        planted=planted,
    )


GENERATORS: tuple[Callable[[int], pl.DataFrame], ...] = (demo, bank_cards, expense_claims)


def scan(table: pl.DataFrame, seed: int = 0, history: bool = True) -> pl.DataFrame:
    """The table's rows from the oddest down, with their place in the table as ``row``."""
    options = {"entity": "owner", "time": "time"} if history else {}
    result = oddrow.scan(table, ignore=["planted"], random_state=seed, **options)
    return result.with_row_index("row").sort("anomaly_score", descending=True)


def main() -> None:
    harness.parser(__doc__).parse_args()
    titles = (
        f"in the top 100, {_SEEDS} tables",
        "without history",
        "flagged",
        "of them planted",
        "top 100 kept by 5 seeds",
    )
    harness.print_header("generator", *titles)
    for generator in GENERATORS:
        tables = [generator(seed) for seed in range(_SEEDS)]
        results = [scan(table) for table in tables]
        counts = [
            [(result["planted"][:100] != "").sum() for result in results],
            [(scan(table, history=False)["planted"][:100] != "").sum() for table in tables],
            [result["is_anomaly"].sum() for result in results],
            [(result["is_anomaly"] & (result["planted"] != "")).sum() for result in results],
        ]
        kept = set.intersection(*(set(scan(tables[0], seed)["row"][:100]) for seed in range(5)))
        harness.print_row(generator.__name__, *(f"{min(each)} to {max(each)}" for each in counts), len(kept))


if __name__ == "__main__":
    main()
