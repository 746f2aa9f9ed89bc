"""A synthetic ledger with nothing wrong in it, but with everything that a fixed audit rule mistakes for a scheme."""

import datetime

import numpy as np
import polars as pl

_START = datetime.date(2024, 1, 1)
_DAYS = 366
_SYLLABLES = [
    "ar",
    "bel",
    "cor",
    "dun",
    "el",
    "fen",
    "gal",
    "hol",
    "ir",
    "kes",
    "lan",
    "mor",
    "nor",
    "os",
    "pem",
    "ros",
]
_TRADES = ["Supplies", "Freight", "Print", "Foods", "Electrical", "Timber", "Software", "Cleaning", "Motors", "Labs"]


def company_name(rng: np.random.Generator) -> str:
    word = "".join(rng.choice(_SYLLABLES, rng.integers(2, 5))).title()
    return f"{word} {rng.choice(_TRADES)} {rng.choice(['Ltd', 'Inc', 'LLC', '& Co'])}"


class _Books:
    def __init__(self, rng: np.random.Generator, n_buyers: int) -> None:
        self.rng, self.n_buyers = rng, n_buyers
        self.parts: list[pl.DataFrame] = []
        self.names: set[str] = set()

    def working_days(self, count: int, first: int = 0) -> np.ndarray:
        days = np.arange(first, _DAYS)
        return np.sort(self.rng.choice(days[days % 7 < 5], count))

    def add(self, days: np.ndarray, amounts: np.ndarray, same_number: bool = False) -> None:
        """One vendor's rows. It numbers its own invoices, and bills other customers in between."""
        rng = self.rng
        while (name := company_name(rng)) in self.names:
            pass
        self.names.add(name)
        steps = rng.geometric(1 / rng.choice([1.5, 8, 40, 300], p=[0.05, 0.25, 0.4, 0.3]), len(days))
        numbers = rng.integers(1000, 900_000) + np.cumsum(steps) * (not same_number)
        prefix = rng.choice(["", "INV-", "SI", "24/"])
        buyers = rng.choice(self.n_buyers, min(self.n_buyers, 1 + rng.poisson(np.log1p(len(days)))), replace=False)
        rows = {
            "minute": np.asarray(days) * 1440 + rng.integers(8 * 60, 18 * 60, len(days)),
            "vendor": name,
            "invoice": [f"{prefix}{number}" for number in numbers],
            "buyer": [f"E{buyer + 100}" for buyer in rng.choice(buyers, len(days))],
            "amount": np.round(np.asarray(amounts, float), 2),
        }
        self.parts.append(pl.DataFrame(rows).filter(pl.col("minute") < _DAYS * 1440))


def honest_ledger(n_rows: int = 20_000, seed: int = 0) -> pl.DataFrame:
    """About ``n_rows`` payments over a year: purchases, rent, subscriptions, instalments, price lists and refunds."""
    rng = np.random.default_rng(seed)
    books, scale = _Books(rng, max(8, round(n_rows**0.5 / 4))), max(1, n_rows // 4000)
    firsts = np.array([(datetime.date(2024, month, 1) - _START).days for month in range(1, 13)])
    for _ in range(scale):
        books.add(firsts, np.full(12, rng.integers(8, 60) * 250))  # rent, on the first even if that is a Sunday
        books.add(firsts + rng.integers(25), rng.uniform(300, 3000) * rng.lognormal(0, 0.15, 12))  # a utility
        books.add(np.arange(rng.integers(5), _DAYS, 7)[:52], np.full(52, rng.uniform(40, 900)))  # weekly cleaning
        for _ in range(3):
            months = firsts[rng.integers(8) :] + rng.integers(25)
            books.add(months, np.full(len(months), rng.choice([9.99, 29, 49.99, 120, 499])))
        for _ in range(4):
            days = books.working_days(1)[0] + 30 * np.arange(rng.integers(2, 7))
            books.add(days, np.full(len(days), rng.uniform(800, 9000)), same_number=rng.random() < 0.3)
        books.add(books.working_days(80), rng.choice(rng.integers(4, 90, 4) * 5.0, 80))  # a price list
    books.add(np.repeat(books.working_days(20), 3), rng.uniform(4000, 4990, 60))  # always bills in parts
    books.add(np.sort(rng.integers(_DAYS, size=n_rows // 100)), rng.lognormal(3.5, 0.7, n_rows // 100))  # open daily

    weights = 1 / np.arange(3, 3 + max(20, n_rows // 50))
    left = n_rows * 0.985 - sum(map(len, books.parts))
    for count in rng.poisson(weights / weights.sum() * left):
        amounts = rng.lognormal(rng.normal(5.4, 1), rng.uniform(0.5, 1.2), count)
        is_quoted = rng.random(count) < rng.choice([0.01, 0.1, 0.6], p=[0.7, 0.25, 0.05])
        first = rng.integers(300) if rng.random() < 0.1 else 0
        if count:
            books.add(books.working_days(count, first), np.where(is_quoted, np.ceil(amounts / 10) * 10, amounts))

    rows = pl.concat(books.parts)
    refunded = rows.sample(n_rows // 100, seed=seed)
    week = pl.col("minute") + 7 * 1440
    refunds = refunded.with_columns(week, pl.col("invoice") + "CR", -pl.col("amount"))
    paid_again = refunded.head(n_rows // 200).with_columns(week + 5)
    posted = pl.lit(_START, pl.Datetime("us")) + pl.duration(minutes="minute")
    rows = pl.concat([rows, refunds, paid_again]).sort(pl.all())
    return rows.select(posted.alias("posted"), pl.exclude("minute"))
