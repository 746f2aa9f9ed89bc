"""Learns a table's rules: a search on a sample, then one pass over all rows for the small groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oddrow.columns.population import Population
from oddrow.methods.auto.rules.comparisons import Comparison, find_comparisons
from oddrow.methods.auto.rules.formulas.calculations import Relations
from oddrow.methods.auto.rules.formulas.finder import FormulaFinder
from oddrow.methods.auto.rules.groups import Grouping, gather, groupings
from oddrow.methods.auto.rules.matches import find_determined, fit_match
from oddrow.methods.auto.rules.peers import fit_peers
from oddrow.methods.auto.rules.rule import Rule
from oddrow.methods.auto.rules.scorers import Match
from oddrow.methods.auto.rules.timing import find_times
from oddrow.runtime.threads import one_blas_thread

_FEWEST_ROWS = 12
_NUMBERS_AT_ONCE = 1024  # columns; comparing each with every other would not stay near linear beyond


def fit_rules(rows: Population, sample: np.ndarray, kinds: Sequence[str]) -> tuple[Rule, ...]:
    """``sample`` is one of the population's. The rules depend on no column's name and on no order of the rows."""
    if len(sample) < _FEWEST_ROWS:
        return ()
    with np.errstate(all="ignore"), one_blas_thread():  # empty cells, zeros and overflow all come to NaN or infinity
        groups = groupings(sample, kinds)
        orders, gaps = find_times(sample, [column for column, kind in enumerate(kinds) if kind == "time"])
        formulas, comparisons = _among_numbers(sample, kinds, groups, gaps)
        comparisons, determined = [*gaps, *comparisons], find_determined(sample, kinds, groups)
        members = iter(gather(rows, sample, [one.wanted for one in comparisons] + [one.wanted for one in determined]))
        peers = [fit_peers(sample, one, next(members), len(comparisons)) for one in comparisons]
        matches = [fit_match(one, next(members)) for one in determined]
    return *formulas, *orders, *filter(None, peers), *_with_repeats(list(filter(None, matches)), kinds)


def _among_numbers(
    sample: np.ndarray, kinds: Sequence[str], groups: Sequence[Grouping], gaps: Sequence[Comparison]
) -> tuple[list[Rule], list[Comparison]]:
    numbers = [column for column, kind in enumerate(kinds) if kind == "number"]
    formulas: list[Rule] = []
    comparisons: list[Comparison] = []
    for start in range(0, max(len(numbers), 1), _NUMBERS_AT_ONCE):
        relations = Relations(sample, numbers[start : start + _NUMBERS_AT_ONCE])
        finder = FormulaFinder(sample, relations, groups)
        formulas += finder.find()
        comparisons += find_comparisons(sample, relations, groups, finder, () if start else gaps)
    return formulas, comparisons


def _with_repeats(matches: list[Match], kinds: Sequence[str]) -> list[Match]:
    """Of two categories that determine each other, such as a code and its name, the later only repeats the first."""
    pairs = {(match.target, match.group) for match in matches}
    return [
        replace(match, repeats=match.target)
        if 0 <= match.group < match.target
        and (match.group, match.target) in pairs
        and kinds[match.target] == "category"
        else match
        for match in matches
    ]
