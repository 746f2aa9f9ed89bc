"""A synthetic purchase ledger with planted errors and schemes, for ``oddrow demo``."""

import numpy as np
import polars as pl

_START = np.datetime64("2025-01-06")  # a Monday
_WEEKS, _TAX_RATE, _LIMIT = 26, 0.2, 5000
# Each department's trade, and the median of its invoices.
_TRADES = {
    "facilities": ("Maintenance", 420.0),
    "marketing": ("Print", 310.0),
    "logistics": ("Freight", 480.0),
    "IT": ("Systems", 450.0),
    "office": ("Supplies", 260.0),
}
_PLACES = ("Alder", "Brook", "Coast", "Dale", "Fenn", "Glen", "Heath", "Marsh")
_BUYERS_EACH = 4
_OVERBILLED, _BLATANT = 28, 5  # invoices of one vendor through one buyer; only the blatant ones stand out


def demo_ledger(n_rows: int = 2500, seed: int = 0) -> pl.DataFrame:
    """Half a year of invoices in date order. ``planted`` names what is wrong with a row, so keep it from a detector."""
    random = np.random.default_rng(seed)
    trade, place = random.integers(len(_TRADES), size=n_rows), random.integers(len(_PLACES), size=n_rows)
    medians = np.array([median for _, median in _TRADES.values()])[:, None] * random.lognormal(0, 0.15, len(_PLACES))
    net = medians[trade, place] * random.lognormal(0, 0.55, n_rows)
    day = 7 * random.integers(_WEEKS, size=n_rows) + random.integers(5, size=n_rows)
    buyer, planted = random.integers(_BUYERS_EACH, size=n_rows), np.full(n_rows, "", object)
    rate, invoice = np.full(n_rows, _TAX_RATE), 10_000 + random.choice(90_000, n_rows, replace=False)
    sizes = {"wrong tax": 4, "paid twice": 3, "split order": 4, "overbilling": _OVERBILLED}
    taxed, twice, split, over, honest = np.split(np.arange(n_rows), np.cumsum(list(sizes.values())))
    planted[: honest[0]] = np.repeat(list(sizes), list(sizes.values()))

    rate[taxed] = random.choice([0.02, 0.25, 2.0], len(taxed))
    first = random.choice(honest[net[honest] > 1000], len(twice), replace=False)
    for column in trade, place, net, buyer, invoice, day:
        column[twice] = column[first]
    day[twice] += 7
    trade[split], place[split], buyer[split], day[split] = 2, 1, 0, 70 + np.arange(len(split)) // 2
    net[split] = random.uniform(0.95, 0.995, len(split)) * _LIMIT / (1 + _TAX_RATE)
    buyer[(trade == 0) & (place == 4) & (buyer == 3)] = 2
    trade[over], place[over], buyer[over] = 0, 4, 3
    net[over] = medians[0, 4] * random.uniform(2, 3.5, len(over)) * np.where(np.arange(len(over)) < _BLATANT, 6, 1)

    names, net = [name for name, _ in _TRADES.values()], net.round(2)
    columns = {
        "invoice": [f"INV-{number}" for number in invoice],
        "date": _START + day,
        "vendor": [f"{_PLACES[where]} {names[what]}" for where, what in zip(place, trade, strict=True)],
        "department": np.array(list(_TRADES))[trade],
        "buyer": [f"E{number}" for number in 101 + trade * _BUYERS_EACH + buyer],
        "net": net,
        "tax": (tax := (net * rate).round(2)),
        "total": (net + tax).round(2),
        "planted": planted.tolist(),
    }
    return pl.DataFrame(columns).sort("date", "invoice")
