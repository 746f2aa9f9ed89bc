"""What every method's fitted model can do, and what its fit returns."""

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from oddrow.columns.layout import Layout
from oddrow.reasons.record import Reason
from oddrow.reasons.rows import Rows, Usual
from oddrow.reasons.selection import select_reasons

STANDS_CLEAR = "rows that stand clear of the rest"


class Model(abc.ABC):
    """A frozen dataclass with a ``TAG`` and a ``check()``, so that the model file can hold it.

    Its values are finite, or NaN for an empty cell. Whatever it says of a row depends on no other row.
    """

    @property
    @abc.abstractmethod
    def n_columns(self) -> int: ...

    @abc.abstractmethod
    def score(self, values: np.ndarray) -> np.ndarray:
        """One score for each row; higher is more anomalous."""

    @abc.abstractmethod
    def contributions(self, values: np.ndarray) -> np.ndarray:
        """One number for each cell; positive means to blame."""

    def reasons(self, rows: Rows) -> tuple[np.ndarray, list[tuple[Reason, ...]]]:
        """For each row, the column most to blame and the reasons, which start with it."""
        return select_reasons(self.contributions(rows.values), rows.layout.sources, rows.against_profile)

    def usual(self, rows: Rows, row: int, index: int) -> Usual:
        """The range that a number or a time is held against."""
        return Usual(*rows.profile.usual(index))

    def rules(self, layout: Layout) -> list[str]:
        """The relations between columns that it learned, in words."""
        return []


class Fit(NamedTuple):
    model: Model
    threshold: float  # the method's default: rows that score this or more are flagged
    rule: str  # which rows those are, in words
    picked: Mapping[str, Any] = {}  # the settings that were left to the data
    scores: np.ndarray | None = None  # of every training row in the table's order, where fitting gave them anyway
    layout: Layout | None = None  # a narrower one, where the model needs less than ``Method.widen`` added
