"""How well the default detector finds broken rules, with no labels and no options.

The jobs are orders (synthetic), and with --data: sales, planted, prices and top. `top` prints each ledger's first 30
rows with their reasons. The errors come from --seed on; the rules were designed on seeds under 100.
"""

import logging
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

import oddrow
from benchmarks import harness
from benchmarks.rules.orders import orders
from benchmarks.rules.planting import LEDGERS, planted, read_ledger

_TOP_SHARE = 0.005
_ORDER_TABLES = ((60, 1, 10), (1000, 2, 10), (20_000, 10, 3))  # rows, errors of each kind, tables
_ROWS_FOR_EACH_LEDGER = 100_000  # a small ledger has few errors, so it is planted several times
_PRICES, _FEWEST_ROWS, _READ = 60, 5, 30


def _ranks(table: pl.DataFrame) -> np.ndarray:
    """For each row, how many score as much or more."""
    return oddrow.scan(table)["anomaly_score"].rank("max", descending=True).to_numpy()


def synthetic_orders(seed: int) -> None:
    kinds = list(orders(100, 0, 1)[1])
    harness.print_header("errors flagged in synthetic orders", *kinds, "other rows flagged")
    for n_rows, n_errors, n_tables in _ORDER_TABLES:
        shares = []
        for table, wrong in (orders(n_rows, seed + nth, n_errors) for nth in range(n_tables)):
            flags = oddrow.scan(table)["is_anomaly"].to_numpy()
            others = np.delete(flags, np.concatenate(list(wrong.values())))
            shares.append([*(flags[rows].mean() for rows in wrong.values()), others.mean()])
        *found, others = np.mean(shares, axis=0)
        harness.print_row(f"{n_rows:,} rows", *(f"{share:.0%}" for share in found), f"{others:.2%}")


def sales(folder: Path) -> None:
    table = pl.read_parquet(folder / "tables/sales.parquet")
    labels, price = table["label"].to_numpy(), pl.col("Val") / pl.col("Quant")
    by_hand = table.select((price / price.median().over("Prod")).log().abs().fill_null(0)).to_series()
    harness.print_header("sales", "average precision, inspected rows", "known frauds in the top 100")
    for name, scores in {
        "oddrow": oddrow.scan(table.drop("label"))["anomaly_score"].to_numpy(),
        "unit price against the product's median": by_hand.to_numpy(),
    }.items():
        precision = average_precision_score(labels[labels == labels], scores[labels == labels])
        harness.print_row(name, f"{precision:.3f}", f"{np.nansum(labels[np.argsort(-scores)[:100]]):.0f}")


def planted_errors(folder: Path, seed: int) -> None:
    harness.print_header("planted errors", "kind", "rows", f"in the top {_TOP_SHARE:.1%}")
    by_kind = defaultdict(list)
    for name, (_, _, errors) in LEDGERS.items():
        table, found = read_ledger(folder, name), defaultdict(list)
        for nth in range(max(1, _ROWS_FOR_EACH_LEDGER // table.height)):
            changed, wrong = planted(table, errors, seed + nth)
            ranks = _ranks(changed)
            for (kind, _), rows in zip(errors, wrong, strict=True):
                found[kind].extend(ranks[rows] <= _TOP_SHARE * table.height)
        for kind, hits in found.items():
            harness.print_row(name, kind, str(len(hits)), f"{np.mean(hits):.0%}")
            by_kind[kind].extend(hits)
    for kind, hits in (*by_kind.items(), ("all", np.concatenate(list(by_kind.values())))):
        harness.print_row("**all**", kind, str(len(hits)), f"{np.mean(hits):.0%}")


def prices(folder: Path, seed: int) -> None:
    table = read_ledger(folder, "online_retail").filter(pl.col("InvoiceDate").dt.month() == 10)
    price = pl.col("UnitPrice")
    suits = table.select((pl.len().over("StockCode") >= _FEWEST_ROWS) & (price > 0)).to_series().arg_true()
    rows = np.random.default_rng(seed).choice(suits.to_numpy(), _PRICES, replace=False)
    harness.print_header(f"{_PRICES} prices in October, in the top 100", "found")
    for factor in (10, 0.1):
        is_wrong = pl.int_range(pl.len()).is_in(rows.tolist())
        changed = table.with_columns(UnitPrice=pl.when(is_wrong).then((price * factor).round(2)).otherwise(price))
        harness.print_row(f"times {factor}", str((_ranks(changed)[rows] <= 100).sum()))


def top_rows(folder: Path) -> None:
    for name in ("birmingham", "online_retail", "corporate_payment", "sales"):
        table = read_ledger(folder, name)
        amount = pl.col(LEDGERS[name][1]) * (pl.col("Quantity") if name == "online_retail" else 1)
        scanned = oddrow.scan(table).with_columns(by_amount=amount.abs().rank("min", descending=True))
        top = scanned.sort("anomaly_score", descending=True).head(_READ)
        unseen = (top["by_amount"].fill_null(table.height) > _READ).sum()
        flagged = f"{scanned['is_anomaly'].mean():.2%} of the rows are flagged"
        print(f"\n{name}: {unseen} of the top {_READ} are not among the {_READ} largest amounts; {flagged}\n")
        for score, by_amount, reason in top.select("anomaly_score", "by_amount", "reason").iter_rows():
            print(f"- {score:.1f}, amount's rank {by_amount}: {reason}")


def main() -> None:
    options = harness.parser(__doc__)
    options.add_argument("--seed", type=int, default=1000)
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    folder, seed = arguments.data, arguments.seed
    jobs = {"orders": lambda: synthetic_orders(seed)}
    if folder:
        jobs |= {"sales": lambda: sales(folder), "planted": lambda: planted_errors(folder, seed)}
        jobs |= {"prices": lambda: prices(folder, seed), "top": lambda: top_rows(folder)}
    for name, job in jobs.items():
        if arguments.only in name:
            job()


if __name__ == "__main__":
    main()
