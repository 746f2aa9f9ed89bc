"""The taught model: an untaught one, what it was told, and what it made of that."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from oddrow.columns.layout import Layout
from oddrow.errors import OddrowError
from oddrow.methods.model import Model
from oddrow.methods.taught.blend import Blend
from oddrow.methods.taught.cleared import ClearedRows
from oddrow.methods.taught.coding import TILE_ROWS
from oddrow.methods.taught.precedents import Precedents
from oddrow.methods.taught.signals import CodedRows, Signals, Slots, findings, reference_findings
from oddrow.methods.taught.trees import Trees
from oddrow.reasons.record import Reason
from oddrow.reasons.rows import Rows, Usual
from oddrow.reasons.selection import summed_by
from oddrow.runtime.arrays import require_width
from oddrow.runtime.threads import run_chunks

_BLOCK_ROWS = 63 * TILE_ROWS  # their codes and each step of the blend stay in a core's own cache
_ROW_NS = 100  # it only decides whether threads are worth starting
_TELLING_SHARE = 0.25  # of a score, and of a flag's; confirmed rows that gave less did not move the row


@dataclass(frozen=True, eq=False)
class Lessons:
    """The reviewed rows, each once, in the order of their fingerprints."""

    TAG = "lessons/1"

    fingerprints: np.ndarray
    rows: CodedRows
    verdicts: np.ndarray  # 1 for confirmed and 0 for fine; their mean where equal rows came together with both

    def __len__(self) -> int:
        return len(self.verdicts)

    def __getitem__(self, rows: np.ndarray) -> "Lessons":
        return Lessons(self.fingerprints[rows], self.rows[rows], self.verdicts[rows])

    @property
    def n_confirmed(self) -> int:
        return int(np.count_nonzero(self.verdicts))

    def check(self) -> None:
        if not (
            (self.fingerprints.dtype, self.verdicts.dtype) == (np.uint64, np.float32)
            and self.fingerprints.shape == self.verdicts.shape == (len(self.rows),)
            and ((self.verdicts >= 0) & (self.verdicts <= 1)).all()
        ):
            raise OddrowError("its verdicts are malformed")


@dataclass(frozen=True, eq=False)
class TaughtModel(Model):
    TAG = "taught/1"

    untaught: Model
    n_added: int  # key columns to the right of the untaught model's
    signals: Signals
    lessons: Lessons
    slots: Slots
    trees: Trees
    cleared: ClearedRows
    blend: Blend

    @property
    def n_columns(self) -> int:
        return self.untaught.n_columns + self.n_added

    def score(self, values: np.ndarray) -> np.ndarray:
        require_width(values, self.n_columns)
        return self.rescore(values, findings(self.untaught, values))

    def rescore(self, values: np.ndarray, found: np.ndarray) -> np.ndarray:
        """The scores of rows whose ``findings`` are at hand. Those stay the same whatever the model is taught."""
        require_width(values[:, : self.n_columns], self.n_columns)
        scores = np.empty(len(values))

        def score_blocks(start: int, stop: int) -> None:
            for first in range(start, stop, _BLOCK_ROWS):
                rows = slice(first, min(first + _BLOCK_ROWS, stop))
                scores[rows] = self.score_codes(self.codes(values[rows], found[rows]), found[rows, 0])

        run_chunks(score_blocks, len(values), item_ns=_ROW_NS, multiple=_BLOCK_ROWS // 3, label="Scoring")
        return scores

    def codes(self, values: np.ndarray, found: np.ndarray) -> np.ndarray:
        codes = self.signals.scaled(values, found)
        self.slots.fill(self.signals.identities(np, values), codes[self.signals.n_scaled :])
        return codes

    def score_codes(self, codes: np.ndarray, untaught: np.ndarray) -> np.ndarray:
        rows = slice(len(untaught))
        distances = self.cleared.nearest(codes, untaught >= self.blend.flagged_from)[rows]
        return self.trees.likeness(codes)[rows] + self.blend.interest(np, untaught, distances)

    def score_kept(self, rows: CodedRows) -> np.ndarray:
        return self.score_codes(self.slots.codes(rows), rows.scores)

    def reference(self, xp: Any, values: Any, found: Any = None) -> Any:
        """``score`` written plainly in the Array API namespace ``xp``, which is slow: the kernels' oracle.

        Trees turn a last digit of the untaught score into a step, so to compare exactly, give the same findings.
        """
        found = reference_findings(xp, self.untaught, values) if found is None else found
        scaled = self.signals.of_values.reference(xp, values), self.signals.of_findings.reference(xp, found)
        slots = [self.slots.reference(xp, *own)[:, None] for own in enumerate(self.signals.identities(xp, values))]
        codes, untaught = xp.concat([*scaled, *slots], axis=1), found[:, 0]
        distances = self.cleared.reference(xp, codes, untaught >= self.blend.flagged_from)
        return self.trees.reference(xp, codes) + self.blend.interest(xp, untaught, distances)

    def contributions(self, values: np.ndarray) -> np.ndarray:
        """Each row's score split among the columns: as the trees credit them, and the rest as if untaught."""
        found, contributions = findings(self.untaught, values), np.zeros((len(values), self.n_columns))
        codes, is_cell = self.codes(values, found), self._columns >= 0
        credits = self.trees.credits(codes, len(values))[:, is_cell]
        blame = np.maximum(self.untaught.contributions(values[:, : self.untaught.n_columns]), 0)
        blame[~blame.any(axis=1), 0] = 1
        rest = self.score_codes(codes, found[:, 0]) - credits.sum(axis=1)
        contributions[:, : blame.shape[1]] = blame * (rest / blame.sum(axis=1))[:, None]
        return contributions + summed_by(self._columns[is_cell], credits, self.n_columns)

    def reasons(self, rows: Rows) -> tuple[np.ndarray, list[tuple[Reason, ...]]]:
        """The untaught model's reasons, and how verdicts moved the row."""
        top, records = self.untaught.reasons(self._as_untaught(rows))
        found = findings(self.untaught, rows.values)
        codes, untaught = self.codes(rows.values, found), found[:, 0]
        was_flagged, credits = untaught >= self.blend.flagged_from, self.trees.credits(codes, len(found))
        likeness, scores = self.trees.likeness(codes)[: len(found)], self.score_codes(codes, untaught)
        is_raised = (likeness > _TELLING_SHARE * np.maximum(scores, self.blend.flag_level)) & (credits > 0).any(axis=1)
        is_lowered = self.cleared.nearest(codes, was_flagged)[: len(found)] < self.blend.repeat_distance
        for row in np.flatnonzero(is_raised | is_lowered).tolist():
            own, blamed = records[row], top.item(row)
            if is_raised[row]:
                column, reason = self._confirmed.reason(rows, row, codes[:, row], credits[row], blamed)
                leads = 2 * likeness[row] >= scores[row]
                records[row] = (reason, *own * bool(was_flagged[row])) if leads else (*own, reason)
                top[row] = column if leads else blamed
            else:
                weights = self._specificity + (self._columns == blamed)
                records[row] = (*own, self._fine.reason(rows, row, codes[:, row], weights, blamed)[1])
        return top, records

    def usual(self, rows: Rows, row: int, index: int) -> Usual:
        return self.untaught.usual(self._as_untaught(rows), row, index)

    def rules(self, layout: Layout) -> list[str]:
        return self.untaught.rules(self.untaught_layout(layout))

    def untaught_layout(self, layout: Layout) -> Layout:
        return replace(layout, keys=layout.keys[: -self.n_added]) if self.n_added else layout

    def _as_untaught(self, rows: Rows) -> Rows:
        return replace(rows, layout=self.untaught_layout(rows.layout), values=rows.values[:, : self.untaught.n_columns])

    @cached_property
    def _columns(self) -> np.ndarray:
        return self.signals.columns(self.untaught)

    @cached_property
    def _specificity(self) -> np.ndarray:
        """How much it says, below 1, that a row agrees with a cleared one: most for an identity with many values."""
        weights = np.zeros(len(self.signals))
        weights[: self.signals.n_plain], weights[self.signals.n_scaled :] = 1, np.diff(self.slots.starts)
        return weights / (1 + weights.max())

    @cached_property
    def _confirmed(self) -> Precedents:
        return self._precedents("confirmed", self.lessons.verdicts > 0)

    @cached_property
    def _fine(self) -> Precedents:
        return self._precedents("cleared", self.lessons.verdicts == 0)

    def _precedents(self, verdict: str, has_it: np.ndarray) -> Precedents:
        rows = self.lessons.rows[np.flatnonzero(has_it)]
        return Precedents(verdict, self.slots.codes(rows)[:, : len(rows)], self.signals, self._columns)

    def check(self) -> None:
        if not (
            not isinstance(self.untaught, TaughtModel)
            and self.n_added >= 0
            and self.signals.fit(self.untaught, self.n_columns)
            and self.signals.describe(self.lessons.rows)
            and len(self.slots.starts) == len(self.signals.identity_columns) + 1
            and self.trees.fit(len(self.signals))
            and self.cleared.fit(len(self.signals))
        ):
            raise OddrowError("what it learned from verdicts does not fit the rest of it")
