"""Fits a long sum or a weighted one, such as ``fee = 0.029 x amount + 0.3``, which no step at a time would reach."""

from collections.abc import Sequence

import numpy as np

from oddrow.methods.auto.rules.rule import ADD, Chain, Step

_KEPT_SHARE, _ROUNDS = 0.85, 3  # of the rows, after the worst are left out
_SPARE_ROWS = 8  # beyond the number of weights, or anything would fit
_PRECISION = 1e-6
_CHANCE_MISFIT = 3  # in slacks squared: over three standard errors of rounding
_DIGITS = range(1, 7)


def weighted_sum(rows: np.ndarray, target: int, operands: Sequence[int], unit: float) -> Chain | None:
    """The sum that gives the target but for rounding, with the fewest digits in its weights. Empty cells count as 0."""
    goal, terms = rows[:, target], np.column_stack([np.nan_to_num(rows[:, operands]), np.ones(len(rows))])
    n_kept, scales = int(_KEPT_SHARE * len(rows)), abs(terms).max(axis=0).clip(1e-300)
    if n_kept < terms.shape[1] + _SPARE_ROWS:
        return None
    terms, slack = terms / scales, 0.6 * unit + _PRECISION * abs(goal)
    kept, weights = np.arange(len(goal)), 1 / np.maximum(abs(goal), np.median(abs(goal)))  # no huge row may lead

    def fit(free: np.ndarray, rest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights of the free terms for the rest of the goal, and each row's error."""
        own = terms[kept][:, free] * weights[kept, None]
        found = np.linalg.solve(
            own.T @ own + 1e-14 * np.diag(np.square(own).sum(axis=0) + 1e-200), own.T @ (rest * weights)[kept]
        )
        return found, abs(rest - terms[:, free] @ found)

    free, rest, factors = np.ones(len(scales), bool), goal, np.zeros(len(scales))
    for _ in range(_ROUNDS):
        kept = np.argsort(fit(free, rest)[1] * weights, kind="stable")[:n_kept]
    if len(kept := np.flatnonzero(fit(free, rest)[1] <= 2 * slack)) < n_kept:
        return None
    weights = 1 / slack

    def misfit(rest: np.ndarray) -> float:
        return float(np.square(fit(free, rest)[1] * weights)[kept].sum())

    for term in np.argsort(abs(fit(free, rest)[0]), kind="stable").tolist():
        factor, allowed = (
            fit(free, rest)[0][np.count_nonzero(free[:term])] / scales[term],
            misfit(rest) + _CHANCE_MISFIT,
        )
        free[term] = False
        for factors[term] in (0.0, *(float(f"{factor:.{digits}g}") for digits in _DIGITS), factor):
            if misfit(left := rest - factors[term] * scales[term] * terms[:, term]) <= allowed:
                break
        rest = left
    if not len(used := np.flatnonzero(factors[:-1])):
        return None
    used = used[np.argsort(factors[used] < 0, kind="stable")].tolist()
    return tuple(Step(ADD, operands[at], factors.item(-1) * (at == used[-1]), factors.item(at)) for at in used)
