"""One scale for every kind of case, and no rows listed twice for one thing.

A score adds two powers of ten: how seldom this ledger shows such a pattern, and how much money is at stake.
"""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from oddrow.cases.case import Case
from oddrow.cases.ledger import Ledger

# Money counts in full up to the size that nine payments in ten stay below. Beyond that, 300 times the money is
# worth about ten times the rarity; counted in full, it would make the list one of big vendors.
_LARGE = 0.9
_BEYOND = 0.4
_FEW_ROWS = 10  # money that is spread over more rows than this takes longer to check, and counts for less
_VAGUE = ("digits", "odd rows")  # these say less than a better case that holds the same rows


@dataclass(frozen=True, eq=False)
class Ranked:
    kind: str
    case: Case
    score: float
    key: str  # the same for this case in any later ledger


def rank(found: Mapping[str, list[Case]], ledger: Ledger) -> list[Ranked]:
    """The cases, best first."""
    ranked = [one for kind, cases in found.items() for one in _scored(kind, cases, ledger)]
    covered, kept = np.zeros(ledger.cells.n_rows, bool), []
    for one in sorted(ranked, key=lambda one: (-one.score, one.kind, *_tie_break(one.case))):
        if not (one.kind in _VAGUE and _is_covered(one.case, covered)):
            covered[one.case.rows] = True
            kept.append(one)
    return kept


def _scored(kind: str, cases: list[Case], ledger: Ledger) -> list[Ranked]:
    large, n_payments = max(1, ledger.size(_LARGE)) / 100, max(1, ledger.payments.height)
    covered, ranked = np.zeros(ledger.cells.n_rows, bool), list[Ranked]()
    for case in sorted(cases, key=lambda case: (float(f"{case.rate:.6g}"), *_tie_break(case))):
        if _is_covered(case, covered):
            continue
        covered[case.rows] = True
        # Whatever a model says, a pattern is no rarer than the ledger shows it to be.
        rate = max(case.rate, (len(ranked) + 1) / n_payments)
        size = max(case.amount, 0.01) / large / math.sqrt(max(1, len(case.rows) / _FEW_ROWS))
        worth = size / (1 + size) ** (1 - _BEYOND)
        ranked.append(Ranked(kind, case, round(math.log10(worth / rate), 4), _key(kind, case, ledger)))
    return ranked


def _is_covered(case: Case, covered: np.ndarray) -> bool:
    return 2 * int(np.count_nonzero(covered[case.rows])) > len(case.rows)


def _tie_break(case: Case) -> tuple:
    return -case.amount, case.party or (), case.subject, case.reason


def _key(kind: str, case: Case, ledger: Ledger) -> str:
    party = ledger.parties[case.party[0]]["key"][case.party[1]] if case.party else ""
    # The letter keeps a spreadsheet from reading the digits as a number.
    return "k" + hashlib.sha256("\n".join((kind, party, case.subject)).encode()).hexdigest()[:15]
