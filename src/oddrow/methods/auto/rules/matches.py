"""Finds the categories, keys and shapes that another column determines, and the shapes that a whole column keeps."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from oddrow.methods.auto.rules.compiled import places
from oddrow.methods.auto.rules.groups import MOST_PAIRS, Grouping, Members, Wanted
from oddrow.methods.auto.rules.scorers import Match
from oddrow.methods.auto.rules.surprise import FEW_MISTAKES, of_plain_break

_TARGET_KINDS = ("category", "boolean", "key", "time")
_SEARCH_CELLS, _SCREENED_PAIRS = 1 << 21, 128
_MOST_UNLIKE = 0.1  # of the pairs of peers: one row in twenty is wrong
_MOST_OF_CHANCE = 0.15  # and this share of what any two rows would give
_LEAST_BY_CHANCE = 12  # unlike pairs, or no rule could show
_LEAST_COVERAGE = 0.1
_MOST_RULES = 32
_USUAL_SHARE = 0.05  # of a column; a shape in so many of its rows is one of its own
_PRIOR_ROWS = 2  # a group's share of breaks is pulled towards the table's, as if by this many rows
_BONUS = 5.0
_MISTAKEN_ROWS = 12  # a value in more of a group's rows is ever less likely to be a mistake


class Determined(NamedTuple):
    """A rule of matching before its groups are learnt."""

    target: int
    group: int

    @property
    def wanted(self) -> Wanted:
        return Wanted(self.group, itemgetter((slice(None), self.target)))


def find_determined(sample: np.ndarray, kinds: Sequence[str], groupings: Sequence[Grouping]) -> list[Determined]:
    """For each column its best determining one, and another if that applies to rows of its own."""
    targets = np.flatnonzero(np.isin(kinds, _TARGET_KINDS))
    groupings = [one for one in groupings if one.kind != "number"]
    shapes = [Determined(column, -1) for column, kind in enumerate(kinds) if kind == "shape"]
    if not (len(targets) > 1 and groupings):
        return shapes
    n_pairs = int(np.clip(_SEARCH_CELLS // (len(targets) * len(groupings)), _SCREENED_PAIRS, MOST_PAIRS))
    first = sample[: MOST_PAIRS + 1, targets]
    unlike, known = _unlike(first[:-1], first[1:])
    by_chance, found = unlike / known, []
    for grouping in groupings:
        rows, others = (side[:n_pairs, None] for side in grouping.pairs)
        unlike, known = _unlike(sample[rows, targets], sample[others, targets])
        allowed = np.minimum(_MOST_UNLIKE, _MOST_OF_CHANCE * by_chance) * known
        is_rule = (unlike <= np.maximum(allowed, FEW_MISTAKES)) & (by_chance * known >= _LEAST_BY_CHANCE + 2 * unlike)
        coverage = grouping.coverage * known / max(len(rows), 1)
        for at in np.flatnonzero(is_rule & (coverage >= _LEAST_COVERAGE) & (targets != grouping.column)).tolist():
            if kinds[targets[at]] != "time" or len(grouping.keys) > 1:
                merit = coverage[at] * -np.log(unlike[at] / known[at] + 0.005)
                found.append((-merit, Determined(targets.item(at), grouping.column)))
    ranked = [one for _, one in sorted(found)]
    holding = set(ranked)
    firsts: dict[int, Determined] = {}
    seconds: dict[int, Determined] = {}
    for one in ranked:
        best = firsts.setdefault(one.target, one)
        if best != one and Determined(best.group, one.group) not in holding:  # or it would find nothing more
            seconds.setdefault(one.target, one)
    return [*[*firsts.values(), *seconds.values()][:_MOST_RULES], *shapes]


def _unlike(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the pairs of rows that differ, and those that are both filled."""
    differences = first - second
    return (abs(differences) > 0).sum(axis=0), (differences == differences).sum(axis=0)


def fit_match(determined: Determined, members: Members) -> Match | None:
    """Learn each group's usual value, and the surprise of any other from how often the group strays."""
    if not len(values := np.unique(members.figures)):
        return None
    pairs, counts = np.unique(members.groups * len(values) + places(values, members.figures), return_counts=True)
    groups, figures = np.divmod(pairs, len(values))
    order = np.lexsort((counts, groups))  # each group's rarest value first
    groups, figures, counts = groups[order], values[figures[order]], counts[order]
    lasts = np.flatnonzero(np.diff(groups, append=-1))
    keys, groups = members.keys[groups[lasts]], lasts.searchsorted(np.arange(len(groups)))
    sizes, most = np.add.reduceat(counts, np.append(0, lasts[:-1] + 1)), counts[lasts]
    if not (is_known := most > 1).any():
        return None
    n_rows = sizes[is_known].sum()
    is_other = is_known[groups]
    is_other[lasts] = False
    is_usual_too = is_other & (determined.group < 0) & (counts >= max(_USUAL_SHARE * n_rows, FEW_MISTAKES + 1))
    is_other &= ~is_usual_too
    n_breaks = counts[is_other].sum()

    # For each value, the rows of its group whose values are no commoner.
    runs = np.flatnonzero(np.diff(groups, append=-1) | np.diff(counts, append=-1))
    as_rare = np.cumsum(counts)[runs[runs.searchsorted(np.arange(len(counts)))]] - (np.cumsum(sizes) - sizes)[groups]
    singles = np.bincount(groups, counts == 1, len(sizes))
    prior = _PRIOR_ROWS * (n_breaks + 0.5) / n_rows
    # A row is no evidence for itself.
    local = (as_rare - 1 + prior) / (sizes[groups] - 1 + _PRIOR_ROWS)
    local_new = (np.maximum(singles - 1, 0) + prior) / (sizes - 1 + _PRIOR_ROWS)
    ascending = np.sort(np.repeat(local[is_other], counts[is_other]))

    def surprise(shares: np.ndarray, usual_rows: np.ndarray, own_rows: np.ndarray | int = 1) -> np.ndarray:
        # Ranks among the breaks count for half, so that a loose rule's best does not pass a strict rule's every break.
        as_odd = np.sqrt(np.maximum(ascending.searchsorted(shares, "right"), 1) * max(n_breaks, 1)) / n_rows
        bonus = _BONUS * (1 - usual_rows**-2.0) * np.minimum(_MISTAKEN_ROWS / own_rows, 1)
        return np.minimum(of_plain_break(as_odd, shares, bonus), of_plain_break(shares, shares, bonus))

    repeated = np.flatnonzero((is_other | is_usual_too) & (counts > 1))
    others = np.unique(figures[repeated])
    codes = (np.cumsum(is_known) - 1.0)[groups[repeated]] * len(others) + others.searchsorted(figures[repeated])
    order = np.argsort(codes)
    return Match(
        target=determined.target,
        group=determined.group,
        keys=keys[is_known],
        holds=float(1 - n_breaks / n_rows),
        usual=figures[lasts][is_known],
        of_new=surprise(local_new, most)[is_known],
        others=others,
        pairs=codes[order],
        of_pairs=surprise(local[repeated], most[groups[repeated]], counts[repeated])[order] * is_other[repeated][order],
    )
