"""Trees, and a row's paths through them, as conditions in the user's own units."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Context, Decimal
from numbers import Integral
from typing import Any

from oddrow.errors import OddrowError
from oddrow.forest.credits import node_lengths
from oddrow.forest.explain import checked_rows
from oddrow.forest.model import Forest
from oddrow.forest.walk import child, tree_arrays

_DIGITS = 5  # of a column's spread, however far from zero the column lies
_MOST_DIGITS = 21  # any 64-bit integer, and a decimal


@dataclass(frozen=True)
class RowPath:
    """One row's way down one tree."""

    tree: int
    conditions: tuple[str, ...]  # all true of the row, from the root down
    leaf_rows: int  # how many of the tree's sample meet them all
    length: float

    def __str__(self) -> str:
        return f"{' and '.join(self.conditions) or 'no split'}: {_leaf_text(self.leaf_rows, self.length)}"


@dataclass(frozen=True)
class ForestText:
    """Words a forest's splits. ``formats`` may give some columns, such as times, their own way to write a value."""

    forest: Forest
    names: Sequence[str]
    formats: Mapping[int, Callable[[float], str]] = field(default_factory=dict)

    def tree(self, index: int) -> str:
        """A line for each node, indented under its parent."""
        forest, lengths = self.forest, node_lengths(self.forest)
        if not isinstance(index, Integral) or not 0 <= index < forest.n_trees:
            raise OddrowError(f"the trees are numbered from 0 to {forest.n_trees - 1}; there is no tree {index!r}")
        lines, pending = [], [(int(forest.roots[index]), f"tree {index}")]
        while pending:
            node, title = pending.pop()
            left, size = int(forest.left[node]), int(forest.size[node])
            summary = _leaf_text(size, lengths[node]) if left == node else _rows_text(size)
            lines.append(f"{'|  ' * int(forest.depth[node])}{title}: {summary}")
            if left != node:
                pending += [(left + side, self._condition(node, side)) for side in (1, 0)]
        return "\n".join(lines)

    def paths(self, X: Any) -> list[RowPath]:
        """The path of the one row of ``X`` through each tree."""
        forest, lengths = self.forest, node_lengths(self.forest)
        X = checked_rows(forest, X)
        if X.shape[0] != 1:
            raise OddrowError(f"paths are written for one row at a time, not {X.shape[0]}")
        values, paths = forest.scaling.apply(X)[0], []
        roots, *arrays = tree_arrays(forest, range(forest.n_trees))
        for tree, node in enumerate(roots):
            conditions = []
            while forest.left[node] != node:
                below = child.py_func(node, values, 1, *arrays)
                conditions.append(self._condition(node, below - forest.left[node]))
                node = below
            paths.append(RowPath(tree, tuple(conditions), int(forest.size[node]), float(lengths[node])))
        return paths

    def _condition(self, node: int, side: int) -> str:
        forest, sign = self.forest, ">" if side else "<="
        center, factor, threshold = forest.scaling.center, forest.scaling.factor, float(forest.threshold[node])
        if not forest.has_hyperplanes:
            column = forest.columns[node, 0]
            # As a float, the sum would lose the digits that tell one nanosecond timestamp from the next.
            value = Decimal(center[column]) + Decimal(threshold / factor[column])
            written = self.formats[column](float(value)) if column in self.formats else self._value(column, value)
            return f"{self.names[column]} {sign} {written}"
        terms = [
            f"{'-' if weight < 0 else '+'} {abs(weight) * factor[column]:.{_DIGITS}g} * {self._centred(column)}"
            for column, weight in sorted(zip(forest.columns[node], forest.weights[node], strict=True))
            if weight
        ]
        return f"{' '.join(terms).removeprefix('+ ')} {sign} {threshold:.{_DIGITS}g}"

    def _centred(self, column: int) -> str:
        center, name = self.forest.scaling.center[column], self.names[column]
        return f"({name} {'+' if center < 0 else '-'} {self._value(column, Decimal(abs(center)))})" if center else name

    def _value(self, column: int, value: Decimal) -> str:
        in_spreads = value * Decimal(self.forest.scaling.factor[column])
        digits = _DIGITS + max(0, in_spreads.adjusted())
        rounded = value.normalize(Context(min(digits, _MOST_DIGITS)))
        return f"{rounded:f}" if -4 <= rounded.adjusted() < _MOST_DIGITS else f"{rounded:e}"


def _rows_text(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _leaf_text(count: int, length: float) -> str:
    return f"{_rows_text(count)}, path length {length:.2f}"
