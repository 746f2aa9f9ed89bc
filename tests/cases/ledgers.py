"""A small honest ledger, and ways to add to it and to audit it."""

import datetime
import functools

import numpy as np
import polars as pl

from oddrow.cases.run import AuditOptions, run_audit
from oddrow.tables.read.opening import read_table
from oddrow.tables.table import ReadOptions

_MONDAY = datetime.datetime(2024, 1, 1)
_NAMES = [
    f"{start}{end} Ltd"
    for start in ("Ash", "Birch", "Cedar", "Elm", "Fir", "Hazel")
    for end in ("by", "ford", "mouth", "stead", "wick", "worth", "bridge", "hampton")
]


def at(day, hour=10):
    """Day 0 is a Monday."""
    return _MONDAY + datetime.timedelta(days=int(day), hours=float(hour))


@functools.cache
def honest(n_rows=1500, seed=0):
    """Weekday purchases from 48 vendors over 280 days."""
    rng = np.random.default_rng(seed)
    vendors = rng.integers(len(_NAMES), size=n_rows)
    days = 7 * rng.integers(40, size=n_rows) + rng.integers(5, size=n_rows)
    return pl.DataFrame(
        {
            "date": [at(day, minute / 60) for day, minute in zip(days, rng.integers(540, 1020, n_rows), strict=True)],
            "vendor": [_NAMES[vendor] for vendor in vendors],
            "invoice": [f"N{number}" for number in 100_000 + rng.choice(800_000, n_rows, replace=False)],
            "buyer": [f"E{buyer}" for buyer in rng.integers(100, 115, n_rows)],
            "amount": rng.lognormal(rng.normal(5.3, 0.6, len(_NAMES))[vendors], 0.9).round(2),
        }
    )


def paid(day, amount, invoice=None, vendor="Ashby Ltd", buyer="E100", hour=10):
    invoice = invoice or f"N{(int(day) * 7919 + round(amount * 100) * 104_729) % 99_991 + 900_000}"
    return {"date": at(day, hour), "vendor": vendor, "invoice": invoice, "buyer": buyer, "amount": float(amount)}


def with_rows(*rows):
    """The rows come first, so they are numbered from 1."""
    return pl.concat([pl.DataFrame(rows, honest().schema), honest()])


def audited(frame, **options):
    return run_audit(read_table(frame, ReadOptions()), AuditOptions(**options))


def found(frame, kind, **options):
    """The cases of one kind, as dicts."""
    return audited(frame, **options).frame.filter(pl.col("kind") == kind).to_dicts()


def rows_of(frame, kind, **options):
    return sorted(case["rows"] for case in found(frame, kind, **options))
