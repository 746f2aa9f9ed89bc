"""A cell that a rule works out from the row's other cells is left to that rule, and is not odd by itself.

So gross counts once beside net and tax, and a large value that its rule explains is not odd for its size.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from oddrow.methods.auto.features import Features
from oddrow.methods.auto.rules.broken import BrokenRules
from oddrow.methods.auto.tiles import EMPTY, NUMBER
from oddrow.neighbors.reference import TILE_ROWS, by_row

_COPY = 0.98  # a correlation that leaves a number under a twentieth of its variance to itself
_COMPARED_TILES = 32  # a thousand rows give so high a correlation to within 0.003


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

    def copies(self, features: Features, values: np.ndarray, tiles: np.ndarray) -> list[int]:
        """The worked-out numbers that rise and fall with another, as gross does with net: distances leave them out.

        One that does not, such as a ratio, shows distances something that they would not see in its parts.
        """
        specs, found = features.fields(), list[int]()
        plain = np.flatnonzero((specs.kind == NUMBER) & (specs.parent < 0))
        columns, cells = specs.column[plain], by_row(tiles[:_COMPARED_TILES, plain])[: len(values)]
        is_filled = ~np.isnan(values[: len(cells), columns])
        for place in np.flatnonzero(np.isin(plain, self.features)):
            own = cells[is_filled[:, place]]
            own = own - own.sum(axis=0) / max(len(own), 1)
            products, squares = np.einsum("i,ij->j", own[:, place], own), np.einsum("ij,ij->j", own, own)
            is_alike = np.square(products) > _COPY**2 * squares[place] * squares
            if (is_alike & ~np.isin(columns, [columns[place], *found])).any():
                found.append(columns.item(place))
        return found

    def cleared(self, values: np.ndarray, tiles: np.ndarray) -> np.ndarray:
        """A copy of the values' tiles without the cells that are left to a rule."""
        is_kept, own = np.ones((len(self.features), len(tiles) * TILE_ROWS), bool), tiles.copy()
        is_kept[:, : len(values)] = ~self.is_left(values)
        own[:, self.features] *= is_kept.reshape(len(self.features), len(tiles), TILE_ROWS).transpose(1, 0, 2)
        return own

    def reference(self, xp: Any, values: Any, features: Any) -> Any:
        clears = np.zeros((self.clears.shape[1], features.shape[1]))
        clears[:, self.features] = self.clears.T
        repeated = xp.astype(xp.stack(self.rules.reference_repeated(xp, values), axis=1), xp.float64)
        return xp.where(repeated @ xp.asarray(clears) > 0, 0.0, features)
