"""Plants errors of ordinary size in real ledgers: every changed number stays within its column's middle 99%.

A planter takes a table's columns and one row. It returns the cells to change, or nothing if the row does not suit.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

_PLANTED_SHARE, _MOST_OF_A_KIND = 0.002, 40  # together they leave most of the top 0.5% to the ledger's own oddities
_FEWEST_PEERS = 5
_LOOK_ALIKES = str.maketrans("015289OISZBA", "OlSZBg015284")


class Ledger:
    """A table, and what a planter needs to know of it."""

    def __init__(self, table: pl.DataFrame, seed: int) -> None:
        self.table, self.random = table, np.random.default_rng(seed)
        self._computed: dict[str, pl.Series] = {}

    def cell(self, row: int, expression: pl.Expr) -> Any:
        if (name := str(expression)) not in self._computed:
            self._computed[name] = self.table.with_columns(result=expression)["result"]
        return self._computed[name][row]

    def is_ordinary(self, column: str, value: float) -> bool:
        low, high = (self.cell(0, pl.col(column).quantile(share)) for share in (0.005, 0.995))
        return low <= value <= high

    def has_peers(self, row: int, key: str) -> bool:
        return self.table[row, key] is not None and self.cell(row, pl.len().over(key)) >= _FEWEST_PEERS

    def other_cell(self, column: str) -> Any:
        return self.table[int(self.random.integers(self.table.height)), column]


Planter = Callable[[Ledger, int], dict[str, Any] | None]


def wrong_term(column: str, *beside: str) -> Planter:
    """One term of a sum is off by 5% to 50%."""

    def plant(ledger: Ledger, row: int) -> dict[str, Any] | None:
        if any(ledger.table[row, name] is None for name in (column, *beside)):
            return None
        old = ledger.table[row, column]
        new = round(old * (1 + ledger.random.choice([-1, 1]) * ledger.random.uniform(0.05, 0.5)), 2)
        return {column: new} if abs(new - old) >= 0.1 and ledger.is_ordinary(column, new) else None

    return plant


def half_tax(tax: str, net: str) -> Planter:
    """Half the tax, with the net amount made up so that the sum still holds."""

    def plant(ledger: Ledger, row: int) -> dict[str, Any] | None:
        old, old_net = ledger.table[row, tax], ledger.table[row, net]
        if old is None or old < 0.5:
            return None
        new = round(old / 2, 2)
        return {tax: new, net: None if old_net is None else round(old_net + old - new, 2)}

    return plant


def slipped_point(column: str, key: str, *in_step: str, per: str | None = None) -> Planter:
    """Ten times or a tenth, among peers whose middle 80% lie within a factor of three, so that it can be told."""
    level = (pl.col(column) / pl.col(per) if per else pl.col(column)).abs()
    is_steady = (level.quantile(0.9, "higher") <= 3 * level.quantile(0.1, "lower")).over(key)

    def plant(ledger: Ledger, row: int) -> dict[str, Any] | None:
        if not (ledger.cell(row, level) and ledger.has_peers(row, key) and ledger.cell(row, is_steady)):
            return None
        factor = ledger.random.choice([0.1, 10])
        cells = {name: ledger.table[row, name] for name in (column, *in_step)}
        changed = {name: round(cell * factor, 2) for name, cell in cells.items() if cell is not None}
        return changed if changed[column] and ledger.is_ordinary(column, changed[column]) else None

    return plant


def mismatch(column: str, key: str) -> Planter:
    """Another row's cell, where the key has always had one value."""

    def plant(ledger: Ledger, row: int) -> dict[str, Any] | None:
        old, new = ledger.table[row, column], ledger.other_cell(column)
        is_settled = ledger.has_peers(row, key) and ledger.cell(row, pl.col(column).n_unique().over(key)) == 1
        return {column: new} if is_settled and None not in (old, new) and new != old else None

    return plant


def too_early(column: str, start: str) -> Planter:
    """An end 1 to 10 days before its start."""

    def plant(ledger: Ledger, row: int) -> dict[str, Any] | None:
        begun = ledger.table[row, start]
        return None if begun is None else {column: begun - np.timedelta64(ledger.random.integers(1, 11), "D").item()}

    return plant


def too_late(column: str, start: str) -> Planter:
    """An end 3 to 6 times later than the 99th percentile of the gaps, yet within the column's period."""
    long_gap = (pl.col(column) - pl.col(start)).quantile(0.99)

    def plant(ledger: Ledger, row: int) -> dict[str, Any] | None:
        if (begun := ledger.table[row, start]) is None:
            return None
        new = begun + ledger.cell(0, long_gap) * int(ledger.random.integers(3, 7))
        return {column: new} if new <= ledger.cell(0, pl.col(column).max()) else None

    return plant


def mistyped(column: str, neighbour: str) -> Planter:
    """A look-alike letter or digit, a doubled or a stray character, or the cell of another column."""

    def plant(ledger: Ledger, row: int) -> dict[str, Any] | None:
        if not (old := ledger.table[row, column]):
            return None
        at = int(ledger.random.integers(len(old)))
        slips = [old[at].translate(_LOOK_ALIKES), old[at] * 2, old[at] + ledger.random.choice(list("-/#"))]
        choices = [*(old[:at] + slip + old[at + 1 :] for slip in slips), ledger.table[row, neighbour]]
        new = choices[ledger.random.integers(len(choices))]
        is_new = new is not None and str(new) not in ledger.table[column]
        return {column: str(new)} if is_new else None

    return plant


_GROSS, _BILLED, _NET, _TAX = "ORIGINAL GROSS AMT", "BILLING GROSS AMT", "TRANS ORIGINAL NET AMT", "TRANS TAX AMT"
# Each ledger's file, its amount, and its errors under their kinds.
LEDGERS: dict[str, tuple[str, str, list[tuple[str, Planter]]]] = {
    "birmingham": (
        "tables/birmingham_pcard_2021.csv",
        _GROSS,
        [
            ("sum or rate", wrong_term(_NET, _GROSS, _TAX)),
            ("sum or rate", half_tax(_TAX, _NET)),
            ("peers", slipped_point(_GROSS, "MERCHANT NAME", _BILLED, _NET, _TAX)),
            ("category", mismatch("TRANS CAC DESC 1", "TRANS CAC CODE 1")),
            ("category", mismatch("Directorate", "TRANS CAC CODE 2")),
            ("shape", mistyped("CARD NUMBER", "MERCHANT NAME")),
        ],
    ),
    "online_retail": (
        "tables/online_retail.parquet",
        "UnitPrice",
        [
            ("peers", slipped_point("UnitPrice", "StockCode")),
            ("category", mismatch("Country", "CustomerID")),
            ("category", mismatch("Description", "StockCode")),
            ("times", mismatch("InvoiceDate", "InvoiceNo")),
            ("shape", mistyped("InvoiceNo", "Country")),
            ("shape", mistyped("StockCode", "Description")),
        ],
    ),
    "corporate_payment": (
        "tables/corporate_payment.parquet",
        "Amount",
        [("peers", slipped_point("Amount", "VendorNum")), ("shape", mistyped("VendorNum", "InvNum"))],
    ),
    "sales": (
        "tables/sales.parquet",
        "Val",
        [("peers", slipped_point("Val", "Prod", per="Quant")), ("shape", mistyped("Prod", "ID"))],
    ),
    "medicare": (
        "labelled/medicare_inpatient.parquet",
        "InscClaimAmtReimbursed",
        [("times", too_early("DischargeDt", "AdmissionDt")), ("times", too_late("ClaimEndDt", "ClaimStartDt"))],
    ),
}


def read_ledger(folder: Path, name: str) -> pl.DataFrame:
    path = folder / LEDGERS[name][0]
    table = pl.read_csv(path, infer_schema_length=None) if path.suffix == ".csv" else pl.read_parquet(path)
    dates = [name for name in table.columns if name.endswith("Dt") and table[name].dtype == pl.String]
    return table.drop("label", strict=False).with_columns(pl.col(dates).str.to_date())


def planted(
    table: pl.DataFrame, errors: list[tuple[str, Planter]], seed: int, count: int | None = None
) -> tuple[pl.DataFrame, list[np.ndarray]]:
    """The table with ``count`` of each error, each in a row of its own, and those rows."""
    ledger, changed = Ledger(table, seed), table.clone()
    count = count or min(_MOST_OF_A_KIND, int(_PLANTED_SHARE * table.height / len(errors)))
    untouched, found = iter(ledger.random.permutation(table.height).tolist()), []
    for _, plant in errors:
        rows: list[int] = []
        while len(rows) < count:
            if cells := plant(ledger, row := next(untouched)):
                rows.append(row)
                for column, cell in cells.items():
                    changed[row, column] = cell
        found.append(np.array(rows))
    return changed, found
