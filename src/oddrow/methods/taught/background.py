"""The sample of training rows that every detector keeps, so that it can learn later without its table.

Verdicts are set against these ordinary rows, and a taught model's ``anomaly_p`` is counted on them.
"""

import abc
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oddrow.columns.layout import Layout
from oddrow.errors import OddrowError
from oddrow.methods.model import Model
from oddrow.methods.taught.model import TaughtModel
from oddrow.methods.taught.signals import EMPTY_IDENTITY, CodedRows, Signals, findings, fit_signals

UNKNOWN = EMPTY_IDENTITY - 1  # an identity that equals no row's
_MOST_ROWS, _FEWEST_ROWS = 8192, 1024  # a p-value of 0.01 is then within a tenth, or a third, of itself
_MOST_CELLS = 2**18  # about half a megabyte of a model file


def background_rows(n_columns: int) -> int:
    """How many rows of this width to keep."""
    return int(np.clip(_MOST_CELLS // n_columns, _FEWEST_ROWS, _MOST_ROWS))


class Background(abc.ABC):
    @abc.abstractmethod
    def for_saving(self) -> "CodedBackground": ...


@dataclass(frozen=True, eq=False)
class CodedBackground(Background):
    TAG = "background/1"

    signals: Signals
    rows: CodedRows

    def for_saving(self) -> "CodedBackground":
        return self

    def seen_by(self, signals: Signals, layout: Layout) -> "CodedBackground":
        """With a taught model's signals, which may end in keys that training did not read, under its layout."""
        identities = np.full((len(signals.identity_columns), len(self.rows)), UNKNOWN)
        identities[: len(self.rows.identities)] = self.rows.identities
        for signal, column in enumerate(signals.identity_columns):
            if column >= layout.first_key and not layout.keys[column - layout.first_key].is_needed:
                identities[signal] = EMPTY_IDENTITY  # as in every row that it will score
        return CodedBackground(signals, replace(self.rows, identities=identities))

    def suits(self, model: Model) -> bool:
        untaught, signals = (model.untaught, model.signals) if isinstance(model, TaughtModel) else (model, self.signals)
        is_alike = signals.n_scaled == self.signals.n_scaled and len(signals) >= len(self.signals)
        return is_alike and self.signals.fit(untaught, untaught.n_columns)

    def check(self) -> None:
        if not (len(self.rows) and self.signals.describe(self.rows)):
            raise OddrowError("its sample of the training rows is malformed")


@dataclass(frozen=True, eq=False)
class RawBackground(Background):
    """The rows as they were. Most fits are neither saved nor taught, so coding them waits until one is."""

    TAG = "raw-background/1"

    layout: Layout
    model: Model
    values: np.ndarray

    def for_saving(self) -> CodedBackground:
        return self._coded

    def check(self) -> None:
        raise OddrowError("it holds training rows as they came, which oddrow never writes")

    @cached_property
    def _coded(self) -> CodedBackground:
        values = np.where(np.isinf(self.values), np.nan, self.values)
        found = findings(self.model, values)
        signals = fit_signals(self.layout, values, found)
        return CodedBackground(signals, signals.coded(values, found))
