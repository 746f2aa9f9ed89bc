"""Grows extremely randomised trees (Geurts, Ernst and Wehenkel, 2006) on verdicts.

Each tree sees the reviewed rows, and a few ordinary rows taken as weakly fine. Those keep a confirmed row from raising
everything that is merely unlike the cleared ones. A node draws some splits at random and takes the one that best
separates the verdicts. It is a leaf once its verdicts agree.
"""

from typing import Any, NamedTuple

import numpy as np

from oddrow.methods.taught.trees import (
    FIRST,
    HIGH,
    INSIDE,
    LEAF,
    LOW,
    OUTSIDE,
    SECOND,
    SHARE,
    SIGN,
    SPLIT_FIELDS,
    WHOLE,
    Trees,
)
from oddrow.runtime.jit import inlined, kernel
from oddrow.runtime.threads import run_chunks

_FEWEST_TREES, _MOST_TREES, _VERDICTS_A_TREE = 64, 128, 3  # more add about 0.002 to average precision
_ORDINARY_ROWS, _ORDINARY_SHARE = 200, 1 / 8  # a tree sees few enough that they go on scoring like new rows
_ORDINARY_VERDICTS = 20  # what they weigh together
_PARTY_SHARE, _PARTY_FADING = 0.25, 10  # of the trees, and the confirmed rows that halve it
_TREE_ROWS = 4096  # of the reviewed ones; it bounds the time to grow and to score
_FEWEST_OF_A_KIND = 384  # a tree has them in proportion but for this, since a kind that is overdrawn spreads too far
_VERDICT_WEIGHT = 100  # weights are whole numbers, whose sums the compiler may reorder
_MOST_CANDIDATES = 64
_DEEPEST = 64
_BELOW_ALL = -(2**15)
_GOLDEN, _ODD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9), np.uint64(32)


class _Room(NamedTuple):
    """One thread's buffers. A node's rows lie together in the first three."""

    rows: np.ndarray
    weights: np.ndarray
    confirmed: np.ndarray  # the part of each weight that is
    positions: np.ndarray
    pending: np.ndarray  # nodes: their first row, their end, their parent, its side, and their depth
    random: np.ndarray


class _Node(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray
    confirmed: np.ndarray
    positions: np.ndarray  # of its rows along the split that is being tried


def grow_trees(
    codes: np.ndarray, verdicts: np.ndarray, n_scaled: int, parties: np.ndarray, records: list[np.ndarray], seed: int
) -> Trees:
    """``codes`` holds the rows with ``verdicts``, then ordinary ones. Each party signal has its track ``records``.

    A few confirmed rows cannot show which signal matters, and their size would explain them all. So some trees see only
    the ``parties``, and a vendor's ordinary rows rise too. Their share fades as the evidence grows.
    """
    if not verdicts.any():
        return Trees(np.zeros((0, SPLIT_FIELDS), np.int16), np.zeros(1, np.int64))
    n_trees = int(np.clip(len(verdicts) // _VERDICTS_A_TREE, _FEWEST_TREES, _MOST_TREES))
    party_share = _PARTY_SHARE / (1 + np.count_nonzero(verdicts) / _PARTY_FADING) if len(parties) else 0
    identities, n_rows, codes = (n_scaled, len(codes)), codes.shape[1], np.vstack([codes, *records])
    rows, weights = _draw_rows(verdicts, n_rows, n_trees, np.random.default_rng(seed))
    shares = np.append(verdicts, np.zeros(n_rows - len(verdicts), np.float32))
    every, size, n_on_parties = np.arange(len(codes)), rows.shape[1], round(party_share * n_trees)
    confirmed, seeds = (
        np.ceil(weights * shares[rows]).astype(np.int32),
        np.arange(seed, seed + n_trees, dtype=np.uint64),
    )
    states, grown = (seeds * _ODD)[:, None], [np.zeros((0, SPLIT_FIELDS), np.int16)] * n_trees

    def grow(start: int, stop: int) -> None:
        positions, pending = np.empty(size, np.int16), np.empty((_DEEPEST + 2, 5), np.int64)
        for tree in range(start, stop):
            signals, splits = parties if tree < n_on_parties else every, np.empty((size, SPLIT_FIELDS), np.int16)
            room = _Room(rows[tree], weights.copy(), confirmed[tree], positions, pending, states[tree])
            grown[tree] = splits[: _grow(codes, signals, identities, room, splits)]

    run_chunks(grow, n_trees, item_ns=100 * size)
    splits = np.concatenate(grown)
    scored_as = np.r_[: identities[1], parties]  # a range of track records is a range of their party's slots
    splits[:, [FIRST, SECOND]] = scored_as[splits[:, [FIRST, SECOND]]]
    return Trees(splits, np.cumsum([0, *map(len, grown)]))


def _draw_rows(
    verdicts: np.ndarray, n_rows: int, n_trees: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each tree's rows, and their weights, which make up for those that it does not see."""
    ordinary = np.arange(len(verdicts), n_rows)
    confirmed, fine = np.flatnonzero(verdicts), np.flatnonzero(verdicts == 0)
    share = _TREE_ROWS / len(verdicts)
    kinds = [
        (rows, min(len(rows), max(_FEWEST_OF_A_KIND, int(share * len(rows)))), float(len(rows)))
        for rows in (confirmed, fine)
    ]
    kinds.append((ordinary, min(_ORDINARY_ROWS, int(np.ceil(_ORDINARY_SHARE * len(ordinary)))), _ORDINARY_VERDICTS))
    drawn = [rows[np.resize(random.permutation(len(rows)), (n_trees, count))] for rows, count, _ in kinds]
    weights = [np.full(count, round(_VERDICT_WEIGHT * total / max(1, count)), np.int32) for _, count, total in kinds]
    return np.hstack(drawn).astype(np.uint32), np.concatenate(weights)


@kernel
def _grow(
    codes: np.ndarray,
    signals: np.ndarray,
    identities: tuple[int, int],
    room: _Room,
    splits: np.ndarray,
) -> int:
    """Write one tree's splits, and count them. A tree that is one leaf gets a split that does nothing."""
    pending, n_pending, n_splits = room.pending, 1, 0
    n_candidates = min(2 * len(signals) + 2, _MOST_CANDIDATES)
    _push(pending[0], 0, len(room.rows), -1, 0, 0)
    while n_pending:
        n_pending -= 1
        start, stop, parent = pending[n_pending, 0], pending[n_pending, 1], pending[n_pending, 2]
        side, depth = pending[n_pending, 3], pending[n_pending, 4]
        node = _Node(room.rows[start:stop], room.weights[start:stop], room.confirmed[start:stop], room.positions)
        weight, confirmed = _sums(node, _BELOW_ALL, -1 - _BELOW_ALL)
        inherited = _VERDICT_WEIGHT * (splits[parent, SHARE] if parent >= 0 else 0)  # its parent counts as one verdict
        share = (confirmed * WHOLE + inherited) // (weight + _VERDICT_WEIGHT)
        is_mixed = 0 < confirmed < weight and depth < _DEEPEST
        best = _best_split(codes, signals, identities, n_candidates * is_mixed, node, weight, confirmed, room.random)
        first, second, sign, low, high = best
        is_leaf = low > high
        if parent >= 0:
            splits[parent, side] = LEAF + share if is_leaf else n_splits
        if parent < 0 or not is_leaf:
            split = splits[n_splits]
            split[FIRST], split[SECOND], split[SIGN], split[LOW], split[HIGH] = best
            split[SHARE], split[INSIDE], split[OUTSIDE] = share, LEAF + share, LEAF + share
            n_splits += 1
        if not is_leaf:
            _project(codes, first, second, sign, node)
            middle = start + _partition(node, low, high)
            _push(pending[n_pending], middle, stop, n_splits - 1, OUTSIDE, depth + 1)
            _push(pending[n_pending + 1], start, middle, n_splits - 1, INSIDE, depth + 1)
            n_pending += 2
    return n_splits


@inlined
def _push(entry: np.ndarray, start: int, stop: int, parent: int, side: int, depth: int) -> None:
    entry[0], entry[1], entry[2], entry[3], entry[4] = start, stop, parent, side, depth


@inlined
def _best_split(
    codes: np.ndarray,
    signals: np.ndarray,
    identities: tuple[int, int],
    n_candidates: int,
    node: _Node,
    weight: int,
    confirmed: int,
    random: np.ndarray,
) -> tuple[int, int, int, int, int]:
    """The candidate that most lowers the squared error; one whose range is empty if no signal varies."""
    n_scaled, end_of_identities = identities
    best_gain, best = 0.0, (0, 0, 0, 1, 0)
    for _ in range(3 * n_candidates):  # many signals no longer vary in a small node
        first = second = signals[_below(random, len(signals))]
        if first < n_scaled and _below(random, 2):  # slanted
            second = _below(random, n_scaled)
        sign = (2 * _below(random, 2) - 1) * (second != first)
        least, most = _project(codes, first, second, sign, node)
        if least == most:
            continue
        if not n_scaled <= first < end_of_identities:
            low, high = _BELOW_ALL, least + _below(random, most - least)
        else:
            low = high = _some_slot(node, confirmed, random)
        if low:  # slot 0 is no identity
            weight_in, confirmed_in = _sums(node, low, high)
            gain = confirmed_in**2 / weight_in + (confirmed - confirmed_in) ** 2 / (weight - weight_in)
            if gain > best_gain:
                best_gain, best = gain, (first, second, sign, low, high)
            n_candidates -= 1
        if not n_candidates:
            break
    return best


@inlined
def _some_slot(node: _Node, confirmed: int, random: np.ndarray) -> Any:
    """The position of a random row, which half the time is a confirmed one."""
    if _below(random, 2):
        return np.int64(node.positions[_below(random, len(node.rows))])
    place, left = 0, _below(random, confirmed)
    while left >= node.confirmed[place]:
        left -= node.confirmed[place]
        place += 1
    return np.int64(node.positions[place])


@inlined
def _project(codes: np.ndarray, first: int, second: int, sign: int, node: _Node) -> tuple[Any, Any]:
    """Fill in the rows' positions, and return the least and the greatest."""
    one, other, rows, positions = codes[first], codes[second], node.rows, node.positions
    for place in range(len(rows)):
        positions[place] = one[rows[place]] + sign * other[rows[place]]
    least = most = positions[0]
    for place in range(len(rows)):
        least, most = min(least, positions[place]), max(most, positions[place])
    return np.int64(least), np.int64(most)


@inlined
def _sums(node: _Node, low: int, high: int) -> tuple[int, int]:
    """The weight of the rows whose positions are in a range, and the confirmed part of it."""
    weight = confirmed = 0
    for place in range(len(node.rows)):
        is_inside = (node.positions[place] >= np.int16(low)) & (node.positions[place] <= np.int16(high))
        weight += node.weights[place] * is_inside
        confirmed += node.confirmed[place] * is_inside
    return weight, confirmed


@inlined
def _partition(node: _Node, low: int, high: int) -> int:
    """Move the rows whose positions are in a range to the front, and count them."""
    rows, weights, confirmed, n_inside = node.rows, node.weights, node.confirmed, 0
    for place in range(len(rows)):
        rows[place], rows[n_inside] = rows[n_inside], rows[place]
        weights[place], weights[n_inside] = weights[n_inside], weights[place]
        confirmed[place], confirmed[n_inside] = confirmed[n_inside], confirmed[place]
        n_inside += (node.positions[place] >= low) & (node.positions[place] <= high)
    return n_inside


@inlined
def _below(random: np.ndarray, limit: int) -> Any:
    """A whole number from 0 up to ``limit``, by a generator of the SplitMix kind."""
    random[0] += _GOLDEN
    mixed = (random[0] ^ (random[0] >> _HALF)) * _ODD
    return np.int64((((mixed ^ (mixed >> _HALF)) * _ODD >> _HALF) * np.uint64(limit)) >> _HALF)
