"""A small synthetic ledger to teach models on."""

import datetime

import numpy as np
import polars as pl


def ledger(n_rows: int = 1500, seed: int = 0) -> pl.DataFrame:
    """Honest payments, with a few empty cells and one formula."""
    random, start = np.random.default_rng(seed), datetime.datetime(2024, 1, 1)
    net = random.lognormal(3.5, 0.6, n_rows).round(2)
    return pl.DataFrame(
        {
            "when": [start + datetime.timedelta(minutes=int(one)) for one in random.integers(90_000, size=n_rows)],
            "card_id": [f"C{one:04}" for one in random.integers(100, size=n_rows)],
            "vendor": [f"Vendor {chr(65 + one % 26)}{chr(97 + one // 26)}" for one in random.integers(60, size=n_rows)],
            "channel": random.choice(["shop", "web", "phone"], n_rows, p=[0.6, 0.3, 0.1]),
            "amount": net,
            "tax": (0.2 * net).round(2),
            "miles": np.where(random.random(n_rows) < 0.05, np.nan, random.gamma(4, 3, n_rows).round(1)),
        }
    )


def with_amount(rows: pl.DataFrame, amount: float) -> pl.DataFrame:
    return rows.with_columns(amount=pl.lit(float(amount)), tax=pl.lit(round(0.2 * amount, 2)))


def scheme(rows: pl.DataFrame) -> np.ndarray:
    """1 for the rows of a pattern that is in no way odd, so that only verdicts can reveal it."""
    is_part = (pl.col("channel") == "web") & pl.col("miles").is_between(8, 11)
    return rows.select(is_part.cast(pl.Int64)).to_series().to_numpy()
