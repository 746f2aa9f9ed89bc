"""Random streams, and the rows that each tree is grown on.

A stream is SplitMix64 with its state in a one-element array. It starts from a hash of the seed and the tree's number,
so a tree does not depend on which thread grows it, and neighbouring seeds share nothing.
"""

from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.runtime.jit import inlined, kernel

ROWS_STREAM, SPLITS_STREAM = 0, 1
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_MOST_SLOTS = 2**40


@inlined
def _mix(bits: Any) -> Any:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def start_stream(stream: np.ndarray, seed: int, tree: int, purpose: int) -> None:
    stream[0] = _mix(_mix(np.uint64(seed) + _GOLDEN_RATIO) + np.uint64(2 * tree + purpose))


@inlined
def uniform(stream: np.ndarray) -> float:
    """A number in [0, 1)."""
    stream[0] += _GOLDEN_RATIO
    return np.int64(_mix(stream[0]) >> np.uint64(11)) * 2.0**-53


@inlined
def below(stream: np.ndarray, limit: int) -> Any:
    return np.int64(uniform(stream) * limit)


@inlined
def normal(stream: np.ndarray) -> float:
    return np.sqrt(-2 * np.log(1 - uniform(stream))) * np.cos(2 * np.pi * uniform(stream))


class Population:
    """The rows that samples are drawn from.

    Weights are laid end to end and cut into equal slots, and samples draw slots. A whole-number weight is thus the
    same as repeating its row, and a row of weight zero is never drawn.
    """

    def __init__(self, n_rows: int, weights: np.ndarray | None = None) -> None:
        self.size = n_rows
        self.weights = weights
        if weights is not None:
            if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
                raise OddrowError("sample weights must be finite and not negative, and at least one must be above zero")
            self.ends = np.cumsum(weights)
            self.size = int(min(max(np.count_nonzero(weights), self.ends[-1]), _MOST_SLOTS))

    def samples(self, seed: int, trees: range, sample_size: int, replace: bool) -> np.ndarray:
        """The row numbers of these trees' samples, one tree a row."""
        slots = np.empty((len(trees), sample_size), np.int64)
        seen = np.empty(1 << (4 * sample_size).bit_length(), np.int64)
        offsets = np.empty(len(trees))
        replace = replace or sample_size > self.size
        _draw_slots(seed, trees.start, self.size, replace, np.empty(1, np.uint64), seen, slots, offsets)
        if self.weights is None:
            return slots
        positions = (slots + offsets[:, None]) * (self.ends[-1] / self.size)
        return np.searchsorted(self.ends, np.minimum(positions, np.nextafter(self.ends[-1], 0)), "right")


@kernel
def _draw_slots(
    seed: int,
    first_tree: int,
    n_slots: int,
    replace: bool,
    stream: np.ndarray,
    seen: np.ndarray,
    slots: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """Floyd's sampling, whose cost does not grow with the number of slots. ``seen`` is its hash set."""
    n_trees, sample_size = slots.shape
    for tree in range(n_trees):
        start_stream(stream, seed, first_tree + tree, ROWS_STREAM)
        offsets[tree] = uniform(stream)
        drawn, first_limit = slots[tree], n_slots - sample_size + 1
        for i in range(sample_size):  # in a loop of their own, no draw waits for the hash set
            drawn[i] = below(stream, n_slots if replace else first_limit + i)
        if replace:
            continue
        for bucket in range(len(seen)):
            seen[bucket] = -1
        for i in range(sample_size):
            if not _insert(seen, drawn[i]):
                drawn[i] = first_limit + i - 1
                _insert(seen, drawn[i])


@inlined
def _insert(seen: np.ndarray, slot: int) -> bool:
    mask = np.uint64(len(seen) - 1)
    bucket = np.uint64(slot * 40503) & mask  # an odd multiplier scatters the consecutive slots that Floyd's method adds
    while seen[bucket] >= 0:
        if seen[bucket] == slot:
            return False
        bucket = (bucket + np.uint64(1)) & mask
    seen[bucket] = slot
    return True
