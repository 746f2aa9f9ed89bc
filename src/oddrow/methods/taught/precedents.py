"""Says in what a row is like reviewed rows, as a claim that can be checked against them."""

from dataclasses import dataclass

import numpy as np

from oddrow.methods.taught.signals import DAY, Signals
from oddrow.reasons.record import Cell, Reason
from oddrow.reasons.rows import Rows

_MOST_ASPECTS = 3  # a longer list is not read
_CANDIDATES = 8
_LEAST_SHARE = 0.2  # of the leading aspect's weight


@dataclass(frozen=True, eq=False)
class Precedents:
    """The reviewed rows with one verdict."""

    verdict: str
    codes: np.ndarray  # (signals, those rows)
    signals: Signals
    columns: np.ndarray  # that each signal is about

    def reason(self, rows: Rows, row: int, codes: np.ndarray, weights: np.ndarray, blamed: int) -> tuple[int, Reason]:
        """The leading column, and the reason, for a row with these codes, whose signals matter by ``weights``.

        It names what the row shares with the most similar precedent, and counts all that share it too. Identities
        must be equal, and numbers within a unit. The untaught score stands for the column that was ``blamed``.
        """
        order = np.argsort(-weights, kind="stable")[:_CANDIDATES]
        order = order[weights[order] > 0]
        gaps, is_scaled = abs(self.codes[order] - codes[order, None]), order[:, None] < self.signals.n_scaled
        agrees = np.where(is_scaled, gaps <= self.signals.unit, (gaps == 0) & (codes[order, None] > 0))
        if not agrees.any():  # it lies past all of them, or between two
            agrees[0] = gaps[0] == gaps[0].min()
        shared = np.flatnonzero(agrees[:, np.argmax(weights[order] @ agrees)])
        shared = shared[weights[order[shared]] >= _LEAST_SHARE * weights[order[shared[0]]]]
        chosen: dict[int, int] = {}  # for each column, the place of its signal
        for place in shared.tolist():
            column = self.columns.item(order[place])
            if column not in chosen or order[place] >= self.signals.n_scaled:  # being equal says more than being rare
                chosen[column] = place
        if len(chosen) > 1:
            chosen.pop(-1, None)  # that it is as odd as they were goes without saying
        places = list(chosen.values())[:_MOST_ASPECTS]
        columns = [blamed if column < 0 else column for column in chosen][:_MOST_ASPECTS]
        cells = tuple(_cell(rows, row, column) for column in columns)
        aspects = [self._aspect(rows, order.item(place)) for place in places]
        facts = {"verdict": self.verdict, "rows": int(agrees[places].all(axis=0).sum()), "aspects": aspects}
        return columns[0], Reason("like_reviewed", cells, facts=facts)

    def _aspect(self, rows: Rows, signal: int) -> str:
        """Which side of the cell a signal measures, as a key of the phrases' ``ASPECTS``."""
        signals, column = self.signals, self.columns.item(signal)
        if signal < signals.n_plain or signal >= signals.n_scaled:
            return "shape" if rows.layout.kinds[column] == "shape" else "value"
        if signal >= signals.score_signal:
            return "oddness" if column < 0 else "residual"
        kind, period = rows.layout.kinds[column], signals.of_values.periods[signal]
        if kind == "time":
            return "hour" if period == DAY else "weekday" if period else "value"
        return "rarity" if kind == "category" else "history"


def _cell(rows: Rows, row: int, column: int) -> Cell:
    layout = rows.layout
    return (
        rows.typed(row, layout.keys[column - layout.first_key].name)
        if column >= layout.first_key
        else rows.cell(row, column)
    )
