"""The detector's flags, with those of one party and one reason folded into one case.

Every ledger has a highest score, a rarest vendor and a largest payment. So a flag is a case only if its score lies
beyond where the other scores lead and, unless it contradicts the rest of its row, its amount is out of line too.
"""

import math
from typing import Any

import numpy as np
import polars as pl

from oddrow.cases.case import Case
from oddrow.cases.chance import beyond_chance, student_tail
from oddrow.cases.ledger import PAYEE, Ledger
from oddrow.reasons.record import Reason

_TAIL = (0.1, 0.01)  # the shares of the rows between which the decay of the scores is measured
_BROKEN_RULES = ("formula", "match", "order", "time_gap", "unreadable")  # kinds of reason
_PRIOR_ROWS = 3  # a party's own amounts count as much as the ledger's once it has this many others
_FREEDOM = 12  # of Student's t: log amounts have somewhat heavier tails than the normal
_DOUBT = 10  # a row can be odd in many ways that cost nothing, whereas each other kind is a known way to lose money


def find(ledger: Ledger) -> list[Case]:
    scan = ledger.scan
    flagged = np.flatnonzero(scan.is_anomaly)
    rows = pl.DataFrame({"row": flagged.astype(np.uint32), "score": scan.scores[flagged], "p": scan.p_values[flagged]})
    entries = ledger.entries.select("id", PAYEE, is_explained=pl.col("reversed") | pl.col("routine"))
    lines = ledger.lines.select("row", pl.col("cents").abs()).hstack(entries[ledger.lines["id"]])
    rows = rows.join(lines, on="row", how="left").filter(~pl.col("is_explained").fill_null(False))
    if not rows.height:
        return []
    rows = rows.with_columns(tail=_score_tail(scan.scores, rows["score"].to_numpy()))
    rows = _with_size_tail(rows, lines).with_columns(pl.col("cents").fill_null(0))
    why = scan.explain(rows["row"].to_numpy())
    firsts = [records[0] if records else None for records in why.records]
    rows = rows.with_columns(
        column=pl.Series(why.top_columns, dtype=pl.String),
        reason=pl.Series(why.reasons, dtype=pl.String),
        kind=pl.Series([first and first.kind for first in firsts], dtype=pl.String),
        stands_alone=pl.Series([bool(first and _stands_alone(first, ledger)) for first in firsts]),
    )
    chance = pl.when("stands_alone").then("tail").otherwise(pl.max_horizontal("tail", pl.col("size_tail").fill_null(1)))
    chance = pl.when(pl.col("kind") == "unreadable").then(0).otherwise(chance)
    groups = (
        rows.sort("score", "cents", "reason", descending=True)
        .group_by(PAYEE, "column")
        .agg(pl.col("reason", "p").first(), rows="row", total=pl.col("cents").sum(), chance=chance.min())
    )
    weight = (pl.col("total") / ledger.total + 1 / scan.n_rows) / 2
    return [_case(one) for one in beyond_chance(groups, weight).iter_rows(named=True)]


def _stands_alone(reason: Reason, ledger: Ledger) -> bool:
    """Whether a reason holds whatever the amount: a broken rule, or another number that is far out."""
    others = {name.strip() for name in ledger.cells.numbers} - {ledger.fields.amount.strip()}
    return reason.kind in _BROKEN_RULES or others.issuperset(reason.columns)


def _score_tail(scores: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """The share of rows that would score as high, if the scores went on thinning out as they start to."""
    start, end = np.quantile(scores, [1 - share for share in _TAIL], method="lower")
    scale = max(float(end - start) / math.log(_TAIL[0] / _TAIL[1]), 1e-9)
    return _TAIL[0] * np.exp(-(flagged - start).clip(0) / scale)


def _with_size_tail(rows: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """Add the chance of an amount as far from its party's usual one, or from the ledger's where the party has few."""
    size = pl.col("cents").log()

    def usual(prefix: str) -> list[pl.Expr]:
        spread = (size.quantile(0.9) - size.quantile(0.1)) / 2.563  # a normal's deviation, from its middle 80%
        return [size.median().alias(f"{prefix}middle"), spread.alias(f"{prefix}spread")]

    middle, spread = lines.select(usual("")).row(0)
    parties = lines.join(rows, on=PAYEE, how="semi").group_by(PAYEE).agg(*usual("own_"), n=pl.len())
    others = (pl.col("n") - 1).fill_null(0)
    trust = pl.when(others >= _PRIOR_ROWS).then(others / (others + _PRIOR_ROWS)).otherwise(0)
    centre = trust * pl.col("own_middle").fill_null(0) + (1 - trust) * middle
    variance = trust * pl.col("own_spread").fill_null(0) ** 2 + (1 - trust) * spread**2
    distance = (size - centre).abs() / variance.sqrt().clip(0.05)
    return rows.join(parties, on=PAYEE, how="left").with_columns(size_tail=student_tail(distance, _FREEDOM))


def _case(one: dict[str, Any]) -> Case:
    count, reason = len(one["rows"]), one["reason"]
    reason = reason if count == 1 else f"{count:,} rows are odd in {one['column']}. The oddest: {reason}"
    party = None if one[PAYEE] is None else (0, one[PAYEE])
    return Case(np.sort(one["rows"]), one["total"] / 100, min(1, _DOUBT * one["p"]), reason, one["column"], party)
