"""What verdicts are learned from: a row's numbers, identities, rule residuals and untaught score.

Signals come in this order: the table's plain numbers; what is derived (times, history, how rare a category is); the
untaught score and the rules' residuals; and last the *identities*, which are categories and keys. An identity has no
scale. A taught model gives a *slot*, from 1 up, to each one that reviewed rows had, and 0 to all others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from oddrow.columns.column import UNSEEN
from oddrow.columns.layout import Layout
from oddrow.errors import OddrowError
from oddrow.methods.model import Model
from oddrow.methods.taught.coding import LARGEST_CODE, TYPICAL_UNITS, Scales, empty_codes, fit_scales
from oddrow.runtime.arrays import read_only
from oddrow.runtime.jit import kernel

EMPTY_IDENTITY = -2.0  # below every code and hash
DAY, _WEEK = 86_400.0, 604_800.0
_FINEST_UNIT = 128  # the farthest number then still has a code


def findings(model: Model, values: np.ndarray, scores: np.ndarray | None = None) -> np.ndarray:
    """What an untaught model finds in each row: its score, then its rules' residuals."""
    own = values[:, : model.n_columns]
    parts = [rules.residuals(own) for rules in _rule_sets(model)]
    scores = model.score(own) if scores is None else scores
    return np.column_stack([scores, *parts]) if parts else scores[:, None]


def reference_findings(xp: Any, model: Any, values: Any) -> Any:
    own = values[:, : model.n_columns]
    parts = [xp.astype(rules.reference_residuals(xp, own), xp.float64) for rules in _rule_sets(model)]
    return xp.concat([model.reference(xp, own)[:, None], *parts], axis=1)


def finding_columns(model: Model) -> list[int]:
    """The column of the values that each finding is about; -1 for the score, which is about all."""
    return [-1, *(int(column) for rules in _rule_sets(model) for column in rules.residual_columns)]


def _rule_sets(model: Model) -> list[Any]:
    return [component for component in getattr(model, "components", ()) if hasattr(component, "residuals")]


@dataclass(frozen=True, eq=False)
class CodedRows:
    """Rows as a model file keeps them: no number exactly, and no text."""

    TAG = "coded-rows/1"

    codes: np.ndarray  # (signals with a scale, rows)
    identities: np.ndarray  # (identities, rows): a category's code or a key's salted hash
    scores: np.ndarray  # untaught

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.codes.take(rows, axis=1), self.identities.take(rows, axis=1), self.scores[rows])

    def joined(self, other: Self) -> Self:
        codes, identities = np.hstack([self.codes, other.codes]), np.hstack([self.identities, other.identities])
        return type(self)(codes, identities, np.append(self.scores, other.scores))

    def check(self) -> None:
        if not (
            (self.codes.dtype, self.identities.dtype, self.scores.dtype) == (np.int16, np.float64, np.float64)
            and self.codes.shape[1:] == self.identities.shape[1:] == self.scores.shape == (self.scores.size,)
            and ((self.codes >= -LARGEST_CODE) & (self.codes <= LARGEST_CODE)).all()
            and np.isfinite(self.identities).all()
            and np.isfinite(self.scores).all()
        ):
            raise OddrowError("the rows that it keeps for learning are malformed")


@dataclass(frozen=True, eq=False)
class Signals:
    TAG = "signals/1"

    of_values: Scales
    of_findings: Scales
    n_plain: int
    identity_columns: tuple[int, ...]
    unit: int
    # For each identity, or for none: a column with its hash, which tells apart the categories that training never had.
    hash_columns: tuple[int, ...] = ()

    @property
    def n_scaled(self) -> int:
        return len(self.of_values) + len(self.of_findings)

    @property
    def score_signal(self) -> int:
        return len(self.of_values)

    def __len__(self) -> int:
        return self.n_scaled + len(self.identity_columns)

    def scaled(self, values: np.ndarray, found: np.ndarray) -> np.ndarray:
        """Some rows' codes, with the identities' left at 0. ``found`` holds their findings."""
        codes = empty_codes(len(self), len(values))
        self.of_values.fill(values, codes[: self.score_signal])
        self.of_findings.fill(found, codes[self.score_signal : self.n_scaled])
        return codes

    def identities(self, xp: Any, values: Any) -> list[Any]:
        """One array for each identity."""
        each = []
        for column, hashed in zip(self.identity_columns, self.hash_columns or self.identity_columns, strict=True):
            cells = xp.astype(values[:, column], xp.float64)
            cells = cells if hashed == column else xp.where(cells == UNSEEN, values[:, hashed], cells)
            each.append(xp.where(xp.isnan(cells), EMPTY_IDENTITY, cells))
        return each

    def coded(self, values: np.ndarray, found: np.ndarray) -> CodedRows:
        identities = np.array(self.identities(np, values)).reshape(len(self.identity_columns), len(values))
        codes = np.ascontiguousarray(self.scaled(values, found)[: self.n_scaled, : len(values)])
        return CodedRows(codes, identities, found[:, 0].copy())

    def columns(self, model: Model) -> np.ndarray:
        """The column of the values that each signal is about; -1 for the untaught score."""
        return np.array([*self.of_values.columns, *finding_columns(model), *self.identity_columns], np.int64)

    def describe(self, rows: CodedRows) -> bool:
        """Whether the rows were coded with signals like these."""
        return (len(rows.codes), len(rows.identities)) == (self.n_scaled, len(self.identity_columns))

    def fit(self, model: Model, n_columns: int) -> bool:
        """Whether they can be read from so many columns and this model's findings without checking bounds."""
        columns = *self.of_values.columns, *self.identity_columns, *self.hash_columns
        return bool(
            all(0 <= column < n_columns for column in columns)
            and len(self.hash_columns) in (0, len(self.identity_columns))
            and np.array_equal(self.of_findings.columns, np.arange(len(finding_columns(model))))
        )

    def check(self) -> None:
        if not (0 <= self.n_plain <= len(self.of_values) and len(self.of_findings) and 0 < self.unit <= _FINEST_UNIT):
            raise OddrowError("the signals that verdicts are learned from are malformed")


def fit_signals(layout: Layout, values: np.ndarray, found: np.ndarray) -> Signals:
    """The signals for a sample of the training rows."""
    plain, derived, identities = [], [], []
    for index, kind in enumerate(layout.kinds):
        if kind in ("number", "boolean"):
            plain.append((index, 0.0))
        elif kind == "category":
            identities.append(index)
            # Codes run from the commonest category to the rarest, and the period takes a new one, -1, to the far end.
            derived.append((index, len(layout.schema.columns[index].counts) + 1.0))
        elif kind == "time":
            periods = {"date": (0.0, _WEEK), "time": (DAY,)}.get(layout.schema.columns[index].clock, (0.0, DAY, _WEEK))
            derived += [(index, period) for period in periods]
        elif kind == "key" or (kind == "shape" and layout.keys[index - layout.first_key].is_needed):
            identities.append(index)
        elif kind != "shape":
            derived.append((index, 0.0))
    # The distance between two rows is a sum over all these columns, and it too must fit in a code.
    unit = int(np.clip(LARGEST_CODE / (TYPICAL_UNITS * (1 + len(plain) + len(identities))), 4, _FINEST_UNIT))
    scaled, each = [*plain, *derived], list(range(found.shape[1]))
    of_values = fit_scales(values, [index for index, _ in scaled], [period for _, period in scaled], unit)
    return Signals(of_values, fit_scales(found, each, [0.0] * len(each), unit), len(plain), tuple(identities), unit)


@dataclass(frozen=True, eq=False)
class Slots:
    """The identities that have a slot. Each signal's are ascending, and lie from its start to the next one's."""

    TAG = "slots/1"

    identities: np.ndarray
    slots: np.ndarray
    starts: np.ndarray

    def of(self, signal: int) -> tuple[np.ndarray, np.ndarray]:
        own = slice(self.starts[signal], self.starts[signal + 1])
        return read_only(self.identities[own]), read_only(self.slots[own])

    def fill(self, identities: Sequence[np.ndarray] | np.ndarray, codes: np.ndarray) -> None:
        """Write the slots of some rows' identities."""
        for signal, cells in enumerate(identities):
            _fill_slots(*self.of(signal), read_only(cells), codes[signal])

    def codes(self, rows: CodedRows) -> np.ndarray:
        """All the codes of some kept rows."""
        codes = empty_codes(len(rows.codes) + len(rows.identities), len(rows))
        codes[: len(rows.codes), : len(rows)] = rows.codes
        self.fill(rows.identities, codes[len(rows.codes) :])
        return codes

    def reference(self, xp: Any, signal: int, cells: Any) -> Any:
        known, slots = (xp.asarray(np.append(*ends)) for ends in zip(self.of(signal), (np.inf, 0), strict=True))
        places = xp.searchsorted(known, cells)
        return xp.astype(xp.where(xp.take(known, places) == cells, xp.take(slots, places), 0), xp.int32)

    def check(self) -> None:
        if not (
            (self.identities.dtype, self.slots.dtype, self.starts.dtype) == (np.float64, np.int16, np.int64)
            and self.slots.shape == self.identities.shape
            and ((self.slots > 0) & (self.slots <= LARGEST_CODE)).all()
            and self.identities.ndim == self.starts.ndim == 1
            and self.starts[:1].tolist() + self.starts[-1:].tolist() == [0, len(self.identities)]
            and (np.diff(self.starts) >= 0).all()
        ):
            raise OddrowError("the identities of the reviewed rows are malformed")


@kernel
def _fill_slots(known: np.ndarray, slots: np.ndarray, cells: np.ndarray, codes: np.ndarray) -> None:
    """Binary searches without a branch, several times quicker than NumPy's."""
    for row in range(len(cells) if len(known) else 0):
        low, size = 0, len(known)
        while size > 1:
            half = size // 2
            low += half * (known[np.uintp(low + half)] <= cells[row])
            size -= half
        codes[row] = slots[low] * (known[low] == cells[row])
