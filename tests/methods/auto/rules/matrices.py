"""Rules fitted straight to named arrays. A name that ends in _ is a category, and one that ends in _at a time."""

import numpy as np

from oddrow.columns.population import Population
from oddrow.methods.auto.rules.broken import FLAGGED
from oddrow.methods.auto.rules.compiled import compile_rules
from oddrow.methods.auto.rules.fit import fit_rules

DAY = 86_400


def matrix(columns):
    kinds = ["category" if name.endswith("_") else "time" if name.endswith("_at") else "number" for name in columns]
    return np.column_stack(list(columns.values())).astype(float), kinds


def fitted(columns, sample_rows=32_768):
    values, kinds = matrix(columns)
    rows = Population(values)
    return fit_rules(rows, rows.sample(sample_rows), kinds), values


def flagged(columns, sample_rows=32_768):
    rules, values = fitted(columns, sample_rows)
    return np.flatnonzero((abs(compile_rules(rules).surprises(values)) >= FLAGGED).any(axis=0)).tolist()


def amounts(random, n_rows, mean=3):
    return random.lognormal(mean, 1, n_rows).round(2) + 0.5


def every_kind(n_rows=1500, seed=0):
    """A table with each kind of rule, and breaks, zeros and gaps all over it."""
    random = np.random.default_rng(seed)
    item, code, town = (random.integers(size, size=n_rows) for size in (n_rows // 12, 3, 40))
    qty, price = np.ceil(random.lognormal(1, 1, n_rows)), amounts(random, n_rows)[item] * random.normal(1, 0.1, n_rows)
    net = (qty * price).round(2)
    tax, ordered = (net * np.array([0, 0.05, 0.2])[code]).round(2), random.integers(300 * DAY, size=n_rows)
    columns = {"qty": qty, "net": net, "tax": tax, "gross": net + tax, "item_": item, "code_": code, "town_": town}
    columns |= {"state_": np.where(town == 0, random.integers(2, size=n_rows), town % 7), "ordered_at": ordered}
    columns |= {"shipped_at": ordered + random.gamma(3, DAY, n_rows).round()}
    columns = {name: cells.astype(float) for name, cells in columns.items()}
    for cells in columns.values():
        rows = random.choice(n_rows, 9)
        cells[rows[:3]], cells[rows[3:8]], cells[rows[8]] = cells[rows[:3] - 1], np.nan, 0
    return columns
