"""A table's parsed or scored rows, in blocks: in memory, in a temporary file, or (see ``spark``) on a cluster.

Every step of the pipeline that needs all the rows is written against ``map`` and ``fold``, and so is written once.
"""

import functools
import pickle
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddrow.columns.population import (
    BatchedPopulation,
    Distinct,
    Population,
    Tally,
    row_hashes,
    within_share,
)
from oddrow.detector.unreadable import Readable
from oddrow.runtime.progress import Listener, listener, listening
from oddrow.tables.scratch import ScratchFile

_HASHES_AT_ONCE = 2**21  # about 130 MB while they are counted


@dataclass(frozen=True, eq=False)
class Block:
    numbers: np.ndarray  # each row's values, or its score
    known: np.ndarray | None  # its label: 1 for an anomaly, 0 for a normal row, -1 for none

    @functools.cached_property
    def readable(self) -> Readable:
        return Readable.of(self.numbers)


class Blocks:
    """One block in memory."""

    is_kept = True  # False where each pass reads the table again

    def __init__(self, block: Block) -> None:
        self._block = block

    def __iter__(self) -> Iterator[Block]:
        yield self._block

    def map(self, change: Callable[[Block], Block]) -> "Blocks":
        """The changed blocks, which are worked out once and kept."""
        return Blocks(change(self._block))

    def fold(self, tally: Callable[[Block], Tally], merge: Callable[[Tally, Tally], Tally]) -> Tally:
        return tally(self._block)

    def population(self, n_rows: int, n_columns: int, seed: int) -> Population:
        """The values as a method sees them, with unreadable cells empty."""
        return Population(self._block.readable.values, seed)


class ManyBlocks(Blocks):
    """Blocks that are not all in memory at once."""

    def regroup(self, split: Callable[[Block], Iterable[tuple[int, Any]]], finish: Callable[[Any], Any]) -> list[Any]:
        """``finish`` of each group of pieces, where ``split`` gives a block's pieces and their groups' numbers."""
        raise NotImplementedError

    def population(self, n_rows: int, n_columns: int, seed: int) -> Population:
        return _BlockPopulation(self, n_rows, n_columns, seed)


class StreamedBlocks(ManyBlocks):
    """Those that ``read`` gives, one after another."""

    def __init__(self, read: Callable[[], Iterator[Block]], is_kept: bool = False) -> None:
        self._read, self.is_kept = read, is_kept

    @classmethod
    def kept(cls, blocks: Iterable[Block], content: str) -> "StreamedBlocks":
        spool = _Spool(content)
        places = list(map(spool.put, blocks))

        def read() -> Iterator[Block]:
            for done, place in enumerate(places, 1):
                yield spool.get(place)
                listener().advance(f"Going through {content}", done, len(places))

        return cls(read, is_kept=True)

    def __iter__(self) -> Iterator[Block]:
        return self._read()

    def map(self, change: Callable[[Block], Block]) -> Blocks:
        return self.kept(self._each(change), "the scores")

    def fold(self, tally: Callable[[Block], Tally], merge: Callable[[Tally, Tally], Tally]) -> Tally:
        return functools.reduce(merge, self._each(tally))

    def regroup(self, split: Callable[[Block], Iterable[tuple[int, Any]]], finish: Callable[[Any], Any]) -> list[Any]:
        spool, places = _Spool("the rows' hashes"), defaultdict(list)
        for pieces in self._each(split):
            for group, piece in pieces:
                places[group].append(spool.put(piece))
        return [finish(map(spool.get, own)) for own in places.values()]

    def _each(self, work: Callable[[Block], Any]) -> Iterator[Any]:
        for block in self:
            with listening(NotesOnly()):
                result = work(block)
            yield result


class NotesOnly(Listener):
    """Hides the progress within a batch, which would start again from nothing with each."""

    def __init__(self, hear: Callable[[str], None] | None = None) -> None:
        self._hear = hear or listener().note

    def note(self, text: str) -> None:
        self._hear(text)


class _Spool:
    """Objects in a temporary file that no other process can open."""

    def __init__(self, content: str) -> None:
        self._file = ScratchFile(content)
        weakref.finalize(self, self._file.close)

    def put(self, item: object) -> tuple[int, int]:
        return self._file.append(memoryview(pickle.dumps(item, pickle.HIGHEST_PROTOCOL)))

    def get(self, place: tuple[int, int]) -> Any:
        return pickle.loads(self._file.read(*place))


class _BlockPopulation(BatchedPopulation):
    def __init__(self, blocks: ManyBlocks, n_rows: int, n_columns: int, seed: int) -> None:
        super().__init__(n_rows, n_columns, seed)
        self._blocks = blocks

    def fold(self, tally: Callable[[np.ndarray], Tally], merge: Callable[[Tally, Tally], Tally]) -> Tally:
        return self._blocks.fold(lambda block: tally(block.readable.values), merge)

    def distinct_within(self, share: float) -> list[Distinct]:
        n_groups, seed = -(-self.n_rows // _HASHES_AT_ONCE), self.seed

        def split(block: Block) -> list[tuple[int, Distinct]]:
            hashes, counts = np.unique(row_hashes(block.readable.values, seed), return_counts=True)
            edges = hashes.searchsorted(np.arange(1, n_groups, dtype=np.uint64) * np.uint64((2**64 - 1) // n_groups))
            return list(enumerate(zip(np.split(hashes, edges), np.split(counts, edges), strict=True)))

        return self._blocks.regroup(split, lambda parts: within_share(parts, share))
