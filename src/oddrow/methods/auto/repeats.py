"""A cell that a rule works out from the row's other cells is left to that rule: its features are 0.

So gross counts once beside net and tax, and a large value that its rule explains is not odd for its size.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from oddrow.methods.auto.component import Block
from oddrow.methods.auto.features import Features
from oddrow.methods.auto.rules.component import BrokenRules
from oddrow.methods.auto.tiles import EMPTY
from oddrow.neighbors.reference import TILE_ROWS


class Repeats(NamedTuple):
    rules: BrokenRules
    features: np.ndarray  # those that some rule can clear
    clears: np.ndarray  # (those features, rules that work out a cell), 1 where the rule is for the feature's column

    @classmethod
    def of(cls, rules: BrokenRules | None, features: Features) -> Self | None:
        if not rules:
            return None
        specs = features.fields()
        clears = (specs.column[:, None] == rules.repeated_columns) & (specs.kind != EMPTY)[:, None]
        cleared = np.flatnonzero(clears.any(axis=1))
        return cls(rules, cleared, clears[cleared].astype(np.float32)) if len(cleared) else None

    def is_left(self, values: np.ndarray) -> np.ndarray:
        """Whether each of ``features`` is left to a rule, as (features, rows)."""
        return self.clears @ self.rules.repeated(values) > 0

    def clear(self, block: Block) -> None:
        is_kept = np.ones((len(self.features), len(block.tiles) * TILE_ROWS), bool)
        is_kept[:, : len(block.values)] = ~self.is_left(block.values)
        block.tiles[:, self.features] *= is_kept.reshape(len(self.features), -1, TILE_ROWS).transpose(1, 0, 2)

    def reference(self, xp: Any, values: Any, features: Any) -> Any:
        clears = np.zeros((self.clears.shape[1], features.shape[1]))
        clears[:, self.features] = self.clears.T
        repeated = xp.astype(xp.stack(self.rules.reference_repeated(xp, values), axis=1), xp.float64)
        return xp.where(repeated @ xp.asarray(clears) > 0, 0.0, features)
