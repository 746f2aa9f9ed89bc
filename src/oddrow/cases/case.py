"""A case, and the protocol of the checks that find them."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from oddrow.cases.ledger import Ledger


@dataclass(frozen=True, eq=False)
class Case:
    """Rows that are worth a look together."""

    rows: np.ndarray  # places in the table, ascending
    amount: float  # the money at stake
    rate: float  # how often this ledger's habits would give such a pattern, from 0 to 1
    reason: str
    subject: str = ""  # with the kind and the party, what makes this the same case in next month's ledger
    party: tuple[int, int] | None = None  # which of the ledger's party columns, and the code in it
    limit: float | None = None  # that a split stays under


class Check(Protocol):
    def __call__(self, ledger: Ledger) -> list[Case]:
        """The cases of one kind that chance does not explain, in any order. It may raise ``CannotCheckError``."""


class CannotCheckError(Exception):
    """The ledger lacks what a check needs. The message finishes the sentence "Not checked, because ..."."""


def money(cents: float) -> str:
    return f"{cents / 100:,.2f}"


def figure(cents: float) -> str:
    """An amount without its zero cents, as a limit is written."""
    return money(cents).removesuffix(".00")


def date(day: int) -> str:
    return str(datetime.date(1970, 1, 1) + datetime.timedelta(days=day))


def period(first: int, last: int) -> str:
    return f"on {date(first)}" if first == last else f"from {date(first)} to {date(last)}"


def listed(words: Iterable[str], joint: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {joint} {last}" if first else last
