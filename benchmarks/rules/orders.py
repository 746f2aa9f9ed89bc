"""Synthetic order tables, each with its own mix of discounts, rounding, tax rates and gaps, and errors of each kind."""

import numpy as np
import polars as pl

_DAY = 86_400
_ERRORS = ("sum", "product", "rate", "price", "order", "gap", "town", "code")


def orders(n_rows: int, seed: int, n_errors: int) -> tuple[pl.DataFrame, dict[str, np.ndarray]]:
    """The table, and for each kind of error its ``n_errors`` rows."""
    random = np.random.default_rng(seed)
    rows = random.permutation(n_rows)[: n_errors * len(_ERRORS)].reshape(len(_ERRORS), -1)
    wrong = dict(zip(_ERRORS, rows, strict=True))
    has_discount, has_fee, has_gaps, price_varies = random.random(4) < 0.5

    def off_by_a_little() -> np.ndarray:
        return 1 + random.choice([-1, 1], n_errors) * random.uniform(0.1, 0.4, n_errors)

    n_products, n_postcodes = max(3, n_rows // random.choice([15, 60])), max(4, n_rows // random.choice([12, 80]))
    product, postcode = random.integers(n_products, size=n_rows), random.integers(n_postcodes, size=n_rows)
    price = random.lognormal(3, 1, n_products)[product] * random.lognormal(0, 0.05 * price_varies, n_rows) + 1
    price[wrong["price"]] *= random.choice([0.25, 4], n_errors)
    price, quantity = price.round(2), np.ceil(random.lognormal(1, 1, n_rows))
    discount = random.choice([0, 5, 10, 25], n_rows, p=[0.7, 0.1, 0.1, 0.1]) * has_discount
    net = quantity * price * (1 - discount / 100)
    net[wrong["product"]] *= off_by_a_little()
    net = net.round(2)

    code = random.integers(3, size=n_rows)
    code[wrong["rate"]] = random.integers(1, 3, n_errors)
    tax = net * np.array([0, 0.07, 0.19])[code]
    tax[wrong["rate"]] /= 2
    tax, fee = tax.round(2), random.choice([0, 4.95, 9.5], n_rows) * has_fee
    gross = net + tax + fee
    gross[wrong["sum"]] *= off_by_a_little()

    ordered = 1.7e9 + random.integers(365 * _DAY, size=n_rows)
    gap = random.gamma(3, 0.8 * _DAY, n_rows)
    gap[wrong["order"]] *= -1
    gap[wrong["gap"]] = random.uniform(60, 120, n_errors) * _DAY
    n_towns = max(3, n_postcodes // 5)
    town = postcode % n_towns
    town[wrong["town"]] = (town[wrong["town"]] + 1) % n_towns
    references = [f"SO-{number:06}" for number in random.permutation(10**6)[:n_rows]]
    for row in wrong["code"].tolist():
        good = references[row]
        references[row] = random.choice([good.replace("-", ""), good[:-1], good[:-1] + "O", "see note"]).item()

    table = pl.DataFrame(
        {
            "reference": references,
            "item": [f"P{number:05}" for number in product],
            "postcode": [f"PC{number:05}" for number in postcode],
            "town": [f"Town {number}" for number in town],
            "ordered": (ordered * 1e3).astype("datetime64[ms]"),
            "shipped": ((ordered + gap.round()) * 1e3).astype("datetime64[ms]"),
            "qty": quantity.astype(int),
            "price": price,
            **({"discount": discount} if has_discount else {}),
            "net": net,
            "vat": np.array(["exempt", "reduced", "standard"])[code],
            "tax": tax,
            **({"fee": fee} if has_fee else {}),
            "gross": gross.round(2),
        }
    )
    for name in ("tax", "shipped", "town", "qty") if has_gaps else ():
        is_empty = random.random(n_rows) < random.choice([0.03, 0.2])
        is_empty[rows] = False
        table = table.with_columns(pl.when(pl.Series(~is_empty)).then(pl.col(name)))
    return table, wrong
