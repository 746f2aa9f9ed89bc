"""What a component of the default method is, and what it is given."""

import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from oddrow.errors import OddrowError
from oddrow.methods.auto.features import Features
from oddrow.neighbors.reference import TILE_ROWS
from oddrow.reasons.record import Reason
from oddrow.reasons.rows import Rows
from oddrow.runtime.threads import run_chunks

_BLOCK_CELLS = 1 << 17  # half a megabyte of features, which a core's own cache holds
LEAD_WEIGHT = 0.6  # of the highest score; the distance from the bulk has the rest, so it orders the ordinary rows
_FEATURE_NS = 12  # measured; it only decides whether threads are worth starting


class Block(NamedTuple):
    """Some rows, few enough to stay in the cache."""

    values: np.ndarray  # (rows, columns)
    features: Features
    tiles: np.ndarray  # those features of those values
    own_tiles: np.ndarray  # the same, but 0 for a cell that a rule works out from the others

    def part(self, rows: slice) -> "Block":
        """Some of the rows, from the start of a tile on."""
        tiles = slice(rows.start // TILE_ROWS, -(-rows.stop // TILE_ROWS))
        return Block(self.values[rows], self.features, self.tiles[tiles], self.own_tiles[tiles])


@dataclass(frozen=True, eq=False)
class Sample:
    """What components are fitted to: rows in a random order, whose features that never moved come last."""

    rows: Block
    kinds: Sequence[str]  # of the columns
    sizes: np.ndarray  # for each feature that moved, its distances from 0 in ascending order
    ranges: np.ndarray  # and how far it moved
    plain: slice  # the features that have the table's numbers as they stand
    among_peers: slice  # those that have them among their peers; the two overlap where that is the same thing
    weights: np.ndarray  # how much the user wants each feature to count
    threshold: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Component(abc.ABC):
    """Measures one way of being odd, as a sum of *terms* that each belong to a column.

    A subclass is a frozen dataclass with a ``TAG``. Its score is its measure on the scale that all share: 0 for the
    median training row, and about 1 for the 90th percentile.
    """

    JUDGES_CELLS: ClassVar[bool] = False  # one by one, so it reads ``Block.own_tiles``, and its reference gets the same

    centre: float = 0.0
    spread: float = 1.0
    weight: float = 0.0  # how much its score counts even where another's is higher
    fades_below: float = 0.0  # a score under this competes for the lead with less, so mild oddness reorders few rows
    decides: bool = False  # its score competes with no other: it is added to whatever they come to

    @abc.abstractmethod
    def measure(self, block: Block) -> np.ndarray:
        """One number for each row, in the component's own units."""

    @abc.abstractmethod
    def terms(self, block: Block) -> np.ndarray:
        """Each row's measure less ``centre``, split among the terms, with shape (rows, terms)."""

    @abc.abstractmethod
    def columns(self, features: Features) -> np.ndarray:
        """The column of the values that each term belongs to."""

    @abc.abstractmethod
    def reason(self, rows: Rows, block: Block, row: int, term: int) -> Reason:
        """What a term found in a row. ``block`` holds the same rows."""

    @abc.abstractmethod
    def reference(self, xp: Any, values: Any, features: Any) -> Any:
        """``measure`` written plainly in the Array API namespace ``xp``, from (rows, columns) and (rows, features)."""

    def scaled(self, xp: Any, measured: Any) -> Any:
        """The score for a measure."""
        return (measured - self.centre) / self.spread

    def competing(self, xp: Any, score: Any) -> Any:
        """What a score counts for in the contest for the highest."""
        return score * xp.minimum(xp.maximum(score / self.fades_below, 0.0), 1.0) if self.fades_below else score

    def examples(self, features: Features) -> dict[int, np.ndarray]:
        """Some training rows' numbers by column, if it keeps any, for reasons to quote."""
        return {}

    def calibrated(self, measured: np.ndarray, typical: Block) -> Self:
        """The component on the common scale, given its measures of the sample, and a few rows drawn from that."""
        median, upper = np.quantile(measured, [0.5, 0.9], method="lower")
        if len(measured) == 2:  # neither row is the odd one
            upper = measured.max()
        # Until now ``spread`` was the least that it may be.
        return replace(self, centre=float(median), spread=max(float(upper - median), self.spread))

    def check(self) -> None:
        if not (np.isfinite([self.centre, self.spread, self.weight, self.fades_below]).all() and self.spread > 0):
            raise OddrowError("a component of the default method has an impossible scale")

    def fits(self, features: Features) -> bool:
        """Whether it can be used with these features, and so with their columns, without checking bounds."""
        columns = self.columns(features)
        return bool(((columns >= 0) & (columns < features.n_columns)).all())


def are_vectors(length: int, dtype: type, *arrays: np.ndarray) -> bool:
    """Whether each array has this length and type, and is finite."""
    return all((array.dtype, array.shape) == (dtype, (length,)) and np.isfinite(array).all() for array in arrays)


def in_blocks(task: Callable[[slice], object], n_rows: int, width: int, label: str | None = None) -> None:
    """Run ``task`` on whole tiles of rows, few enough that ``width`` numbers for each stay in the cache.

    Under eight tiles at a time, the calls themselves would cost more than the cache saves.
    """
    size = max(8, _BLOCK_CELLS // (max(width, 8) * TILE_ROWS)) * TILE_ROWS

    def run_blocks(start: int, stop: int) -> None:
        for first in range(start, stop, size):
            task(slice(first, min(first + size, stop)))

    run_chunks(run_blocks, n_rows, item_ns=_FEATURE_NS * (width + 8), multiple=TILE_ROWS, label=label)
