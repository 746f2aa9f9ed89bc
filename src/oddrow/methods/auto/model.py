"""The fitted default method: some components on one scale, and a score that follows the highest of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from oddrow.columns.layout import Layout
from oddrow.errors import OddrowError
from oddrow.methods.auto.component import Block, Component, in_blocks
from oddrow.methods.auto.features import Features
from oddrow.methods.auto.repeats import Repeats
from oddrow.methods.auto.rules.broken import BrokenRules
from oddrow.methods.model import Model
from oddrow.reasons.examples import Examples
from oddrow.reasons.record import Reason
from oddrow.reasons.rows import Rows, Usual
from oddrow.reasons.selection import select_reasons, summed_by

# As much of the Array API as ``combined`` uses, for Python's floats.
_FLOATS = SimpleNamespace(maximum=max, minimum=min, sqrt=math.sqrt, where=lambda test, yes, no: yes if test else no)


@dataclass(frozen=True, eq=False)
class AutoModel(Model):
    TAG = "auto/1"

    features: Features
    components: tuple[Component, ...]
    lead_weight: float  # how much the highest score counts, on top of its component's own weight

    @property
    def n_columns(self) -> int:
        return self.features.n_columns

    def score(self, values: np.ndarray) -> np.ndarray:
        if len(values) == 1:  # the same bits in a tenth of the time, since NumPy's cost is all in its calls
            block = self.block(values)
            return np.array([self.combined(_FLOATS, [one.measure(block).item() for one in self.components])])
        scores = np.empty(len(values))

        def score_block(rows: slice) -> None:
            scores[rows] = self.combined(np, self.measure(self.block(values[rows])))

        in_blocks(score_block, len(values), len(self.features), "Scoring")
        return scores

    def reference(self, xp: Any, values: Any) -> Any:
        """``score`` written plainly in the Array API namespace ``xp``, which is slow: the kernels' oracle."""
        features = self.features.reference(xp, values)
        own = self._repeats.reference(xp, values, features) if self._repeats else features
        return self.combined(
            xp, [one.reference(xp, values, own if one.JUDGES_CELLS else features) for one in self.components]
        )

    def block(self, values: np.ndarray) -> Block:
        tiles = self.features.tiles(values)
        return Block(values, self.features, tiles, self._repeats.cleared(values, tiles) if self._repeats else tiles)

    @cached_property
    def broken_rules(self) -> BrokenRules | None:
        return next((component for component in self.components if isinstance(component, BrokenRules)), None)

    def rules(self, layout: Layout) -> list[str]:
        return self.broken_rules.describe(layout) if self.broken_rules else []

    def measure(self, block: Block) -> list[np.ndarray]:
        return [component.measure(block).astype(np.float64, copy=False) for component in self.components]

    def combined(self, xp: Any, measured: Sequence[Any]) -> Any:
        """The scores that the components' measures come to."""
        scores = [component.scaled(xp, own) for component, own in zip(self.components, measured, strict=True)]
        total = self._contest(xp, scores)
        for component, own in zip(self.components, scores, strict=True):
            if component.decides:
                total = xp.where(own > 0, xp.maximum(total, 0.0) + own, total)
        return total

    def contributions(self, values: np.ndarray) -> np.ndarray:
        """Each row's score split exactly among the columns. Negative is more ordinary than most."""
        contributions = np.empty((len(values), self.n_columns))

        def explain_block(rows: slice) -> None:
            terms = self._terms(self.block(values[rows]))
            contributions[rows] = summed_by(self._term_columns, terms, self.n_columns)

        in_blocks(explain_block, len(values), 2 * len(self._term_columns))
        return contributions

    def reasons(self, rows: Rows) -> tuple[np.ndarray, list[tuple[Reason, ...]]]:
        block = self.block(rows.values)
        terms = self._terms(block)

        def reason(row: int, column: int) -> Reason:
            _, component, term = max(self._terms_by_column[column], key=lambda one: terms.item(row, one[0]))
            return component.reason(rows, block, row, term)

        top, reasons = select_reasons(summed_by(self._term_columns, terms, self.n_columns), rows.layout.sources, reason)
        return top, [tuple(self._examples.specific(rows, row, one) for one in own) for row, own in enumerate(reasons)]

    def usual(self, rows: Rows, row: int, index: int) -> Usual:
        spec = self.features.listed[self.features.scaled_by_column[index][-1]]
        return self.features.usual_range(spec, rows.values, row)

    def check(self) -> None:
        if not (
            any(not component.decides for component in self.components)
            and all(component.fits(self.features) for component in self.components)
            and np.isfinite(self.lead_weight)
        ):
            raise OddrowError("the default method's parts do not fit together")

    def _contest(self, xp: Any, scores: Sequence[Any]) -> Any:
        highest, steady = None, 0.0
        for component, own in zip(self.components, scores, strict=True):
            if not component.decides:
                competing = component.competing(xp, own)
                highest = competing if highest is None else xp.maximum(highest, competing)
            if component.weight:
                steady = steady + component.weight * own
        assert highest is not None
        return self.lead_weight * highest + steady

    def _terms(self, block: Block) -> np.ndarray:
        """Each row's score split among all the components' terms."""
        measured = self.measure(block)
        scores = np.array([one.scaled(np, own) for one, own in zip(self.components, measured, strict=True)])
        decides = np.array([[component.decides] for component in self.components])
        competing = np.array([one.competing(np, own) for one, own in zip(self.components, scores, strict=True)])
        leader = np.where(decides, -np.inf, competing).argmax(axis=0)
        is_counted = (self._contest(np, list(scores)) >= 0) | ~(decides & (scores > 0)).any(axis=0)
        terms = []
        for place, (component, own) in enumerate(zip(self.components, measured, strict=True)):
            score, offset = scores[place], own - component.centre
            kept = (score / component.fades_below).clip(0, 1) if component.fades_below else 1.0
            share = (component.weight + self.lead_weight * kept * (leader == place)) * is_counted
            slope = np.divide(score, offset, out=np.full(len(own), 1 / component.spread), where=offset != 0)
            terms.append(component.terms(block) * (slope if component.decides else share * slope)[:, None])
        return np.hstack(terms)

    @cached_property
    def _repeats(self) -> Repeats | None:
        return Repeats.of(self.broken_rules, self.features)

    @cached_property
    def _examples(self) -> Examples:
        return Examples(next(filter(None, (component.examples(self.features) for component in self.components)), {}))

    @cached_property
    def _term_columns(self) -> np.ndarray:
        return np.concatenate([component.columns(self.features) for component in self.components])

    @cached_property
    def _terms_by_column(self) -> list[list[tuple[int, Component, int]]]:
        """Each term's place among all of them, its component, and its place there."""
        found: list[list[tuple[int, Component, int]]] = [[] for _ in range(self.n_columns)]
        terms = ((one, *pair) for one in self.components for pair in enumerate(one.columns(self.features).tolist()))
        for place, (component, term, column) in enumerate(terms):
            found[column].append((place, component, term))
        return found
