"""Synthetic card transactions with planted frauds, for ``oddrow demo``."""

import numpy as np
import polars as pl

FRAUD_KINDS = ("huge amount", "wrong amount for the category", "far from home", "night takeover", "card testing")

# Share of purchases, median amount, spread of the log amount, share made online.
_CATEGORIES = {
    "groceries": (0.26, 42.0, 0.60, 0.08),
    "coffee": (0.17, 4.6, 0.28, 0.00),
    "restaurant": (0.15, 31.0, 0.50, 0.15),
    "fuel": (0.11, 48.0, 0.32, 0.00),
    "transport": (0.09, 9.0, 0.55, 0.35),
    "clothing": (0.07, 64.0, 0.65, 0.45),
    "pharmacy": (0.05, 17.0, 0.55, 0.10),
    "subscriptions": (0.04, 12.0, 0.35, 1.00),
    "electronics": (0.03, 190.0, 0.75, 0.60),
    "travel": (0.03, 430.0, 0.60, 0.85),
}
_FOREIGN = ("CA", "MX", "GB", "FR")
_START = np.datetime64("2025-03-03T00:00:00", "s")
_DAYS = 60
_HOUR, _DAY = 3600, 86_400
_ROWS_PER_CARD = 50
_ROWS_PER_ATTACK = {"night takeover": 3, "card testing": 6}

_Rows = dict[str, np.ndarray]


def demo_transactions(n_rows: int = 20_000, n_frauds: int = 60, seed: int = 0) -> pl.DataFrame:
    """Two months of synthetic card purchases in time order, with the frauds split evenly among ``FRAUD_KINDS``.

    Honest rows have their oddities too: night owls, trips abroad, big spenders and repeated payments. The columns
    ``is_fraud`` and ``fraud_kind`` give the answers, so keep both away from a detector.
    """
    random = np.random.default_rng(seed)
    n_cards = max(1, n_rows // _ROWS_PER_CARD)
    parts = [_honest_rows(random, n_rows - n_frauds, n_cards)]
    for kind, rows in zip(FRAUD_KINDS, np.array_split(range(n_frauds), len(FRAUD_KINDS)), strict=True):
        parts.append(_fraud_rows(random, kind, len(rows), n_cards))
    rows_by_time = np.argsort(np.concatenate([part["second"] for part in parts]), kind="stable")
    columns = {name: np.concatenate([part[name] for part in parts])[rows_by_time] for name in parts[0]}
    return pl.DataFrame(
        {
            "transaction_id": [f"T{number:07d}" for number in range(1, n_rows + 1)],
            "time": (_START + columns["second"].astype(np.int64)).astype("datetime64[ms]"),
            "card_id": [f"C{card:04d}" for card in columns["card"]],
            "amount": columns["amount"].round(2),
            "category": columns["category"],
            "channel": np.where(columns["online"], "online", "in store"),
            "country": columns["country"],
            "distance_km": columns["distance"].round(1),
            "is_fraud": (columns["kind"] != "").astype(np.int64),
            "fraud_kind": columns["kind"],
        }
    )


def _honest_rows(random: np.random.Generator, count: int, n_cards: int) -> _Rows:
    shares, medians, spreads, online_shares = np.array(list(_CATEGORIES.values())).T
    activity, wealth = random.gamma(6, size=n_cards), random.lognormal(0, 0.2, n_cards)
    card = random.choice(n_cards, count, p=activity / activity.sum())
    category = random.choice(len(shares), count, p=shares)
    hour = np.where(random.random(count) < 0.55, random.normal(12, 2.4, count), random.normal(18, 2.2, count))
    hour = np.where(random.random(count) < 0.015, random.uniform(0, 24, count), hour % 24)
    second = random.integers(_DAYS, size=count) * _DAY + hour * _HOUR
    repeats = np.flatnonzero(random.random(count) < 0.02)  # a second payment on the card within the half hour
    card[repeats], second[repeats] = card[repeats - 1], second[repeats - 1] + random.uniform(60, 1800, len(repeats))
    abroad = random.random(count) < 0.015
    return {
        "second": second,
        "card": card,
        "amount": medians[category] * wealth[card] * random.lognormal(0, spreads[category]),
        "category": np.array(list(_CATEGORIES))[category],
        "online": random.random(count) < online_shares[category],
        "country": np.where(abroad, random.choice(_FOREIGN, count, p=(0.45, 0.3, 0.15, 0.1)), "US"),
        "distance": np.where(abroad, random.lognormal(6.8, 0.5, count), random.lognormal(1.8, 0.9, count)),
        "kind": np.full(count, ""),
    }


def _fraud_rows(random: np.random.Generator, kind: str, count: int, n_cards: int) -> _Rows:
    """Honest rows, changed only in what marks this kind of fraud."""
    rows = _honest_rows(random, count, n_cards) | {"kind": np.full(count, kind)}
    step = np.arange(count) % _ROWS_PER_ATTACK.get(kind, 1)
    first = np.arange(count) - step  # the row that opens each row's attack
    rows["card"] = rows["card"][first]
    if kind == "huge amount":
        rows["amount"] = random.uniform(6_000, 40_000, count)
    elif kind == "wrong amount for the category":
        rows["category"] = random.choice(["coffee", "transport", "subscriptions"], count)
        rows["online"] = rows["category"] == "subscriptions"
        rows["amount"] = random.uniform(250, 700, count)
    elif kind == "far from home":
        rows["country"] = random.choice(["BR", "TH", "AU", "ZA", "GB"], count)
        rows["distance"] = random.uniform(6_000, 15_000, count)
    elif kind == "night takeover":
        night = rows["second"] // _DAY * _DAY + random.uniform(1.5, 4, count) * _HOUR
        rows["second"] = night[first] + step * 600 + random.uniform(0, 400, count)
        rows["category"] = random.choice(["electronics", "clothing"], count)
        rows["online"] = np.full(count, True)
        rows["amount"] = random.uniform(500, 1_800, count)
    else:
        rows["second"] = rows["second"][first] + step * 40 + random.uniform(0, 30, count)
        rows["category"] = random.choice(["subscriptions", "clothing", "transport"], count)
        rows["online"] = np.full(count, True)
        rows["amount"] = random.uniform(0.5, 2.5, count)
    return rows
