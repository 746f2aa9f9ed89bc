"""Searches for a short calculation that gives one column from others.

A beam search adds a step at a time. Its cost is the mean log of each row's error, which a few wild rows cannot move
and which rewards rows that come out exactly.
"""

from collections.abc import Callable, Sequence

import numpy as np

from oddrow.methods.auto.rules.rule import ADD, DIVIDE, MULTIPLY, Chain, Step

MOST_RATE_STEPS = 4

_BEAM, _MOST_STEPS = 6, 7
_BLIND_STEPS, _CLOSE = 3, -1.4  # after so many steps, the usual error must be under a quarter
_STEP_COST = 0.03  # what a step must save; a term that shows in one row of a hundred saves about this
_ALL_OPERANDS, _RELATED, _HINTED = 16, 8, 3  # among more columns, only the related ones are tried
_RELATION_ROWS, _MOST_TARGETS, _SCREENED_TARGETS = 512, 16, 128
_LEAST_EXPLAINED = 0.15  # of a target's variance, by straight lines; a tax that is often 0 or empty has little more
_NO_CHANCE = 0.8  # a true sum explains more, however few the rows
_FEW_COLUMNS = 4  # are all tried
_ERROR_FLOOR = 1e-6


class Relations:
    """Which numbers move together, on a scale that tames skew and outliers."""

    def __init__(self, sample: np.ndarray, columns: Sequence[int]) -> None:
        self.columns = np.array(columns, np.intp)
        cells = sample[:_RELATION_ROWS, self.columns]
        self.sizes = dict(zip(columns, _medians(np.where(cells == 0, np.nan, abs(cells))).tolist(), strict=True))
        self._steady = steadied(cells)
        self._correlations = self._steady.T @ self._steady
        np.fill_diagonal(self._correlations, 0)
        self._partners: dict[int, np.ndarray] = {}

    def partners(self, count: int) -> np.ndarray:
        """For each column, the places of those that are most correlated with it."""
        if (count := min(count, len(self.columns) - 1)) < 1:
            return np.empty((len(self.columns), 0), np.intp)
        if count not in self._partners:
            strengths = abs(self._correlations)
            np.fill_diagonal(strengths, -1)
            # Few are wanted of many, and a search for the highest is far quicker than a partition.
            places = np.empty((len(strengths), count), np.intp)
            for nth in range(count):
                places[:, nth] = strengths.argmax(axis=1)
                strengths[np.arange(len(strengths)), places[:, nth]] = -2
            self._partners[count] = np.sort(places, axis=1)
        return self._partners[count]

    def related_pairs(self, count: int, least: float) -> list[list[int]]:
        """Each column beside each of those partners, if their correlation is that strong."""
        partners = self.partners(count)
        own, nth = np.nonzero(abs(np.take_along_axis(self._correlations, partners, axis=1)) >= least)
        return self.columns[np.transpose([own, partners[own, nth]])].tolist()

    def targets(self) -> dict[int, list[int]]:
        """The columns that others best explain, largest first, each with the columns to build it from."""
        if len(self.columns) < 2:
            return {}
        partners = self.partners(_RELATED)
        promise = np.square(np.take_along_axis(self._correlations, partners, axis=1)).sum(axis=1)
        screened = np.argsort(-promise, kind="stable")[:_SCREENED_TARGETS]
        chosen, explained = self._forward_selection(screened)
        least = _LEAST_EXPLAINED if len(self.columns) > _FEW_COLUMNS else 0
        if len(self.columns) > _SCREENED_TARGETS:  # the best few of so many explain about this much by chance
            least = min(_RELATED * 2 * np.log(len(self.columns) * len(screened)) / len(self._steady), _NO_CHANCE)
        best = [at for at in np.argsort(-explained, kind="stable")[:_MOST_TARGETS] if explained[at] > least]
        found = {}
        for at in best:
            related = (
                np.union1d(chosen[at], partners[screened[at]]) if len(self.columns) > _ALL_OPERANDS else slice(None)
            )
            found[self.columns.item(screened[at])] = self.columns[related].tolist()
        return dict(sorted(found.items(), key=lambda pair: -self.sizes[pair[0]]))

    def _forward_selection(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Greedy least squares for all the targets at once: the columns taken, and the share of variance explained."""
        each, n_steps = np.arange(len(targets)), min(_RELATED, len(self.columns) - 1)
        shared, left = self._correlations[targets], np.ones((len(targets), len(self.columns)), np.float32)
        left[each, targets] = 0
        axes = np.zeros((len(targets), n_steps, len(self.columns)), np.float32)
        chosen, explained = np.empty((len(targets), n_steps), np.intp), np.zeros(len(targets))
        for step in range(n_steps):
            gains = np.where(left > 1e-3, np.square(shared) / left.clip(1e-3), 0)
            best = chosen[:, step] = gains.argmax(axis=1)
            explained += gains[each, best]
            axis = self._correlations[best] - (axes[each, :, best][:, None] @ axes)[:, 0]
            norm = np.where(gains[each, best] > 0, left[each, best].clip(1e-3) ** -0.5, 0)[:, None]
            axes[:, step] = axis = axis * norm
            shared, left = shared - axis * shared[each, best][:, None] * norm, left - np.square(axis)
            left[each, best] = 0
        return chosen, explained


def _medians(cells: np.ndarray) -> np.ndarray:
    """Of each column's filled cells; 0 if there are none."""
    middle = np.maximum(np.count_nonzero(cells == cells, axis=0) - 1, 0) // 2
    return np.nan_to_num(np.sort(cells, axis=0)[middle, np.arange(cells.shape[1])])


def steadied(cells: np.ndarray) -> np.ndarray:
    """Columns of mean 0 and length 1, with long tails drawn in and empty cells in the middle."""
    offsets = cells - _medians(cells)
    spreads = _medians(np.where(offsets == 0, np.nan, abs(offsets)))
    steady = np.arcsinh(np.nan_to_num((offsets / spreads).clip(-100, 100)).astype(np.float32))
    steady -= steady.mean(axis=0)
    return steady / np.maximum(np.sqrt(np.square(steady).sum(axis=0)), 1e-9)


def search(
    rows: np.ndarray, target: int, related: Sequence[int], allowed: Sequence[int], unit: float, any_rate: bool
) -> list[Chain]:
    """The best calculation of each length, while more steps help. The target's cells are distinct, and not 0.

    With ``any_rate`` it may be off by a factor, or by one of a few. Empty cells count as 0.
    """
    cells, goal = np.nan_to_num(rows.T), rows[:, target]
    floors = unit / abs(goal) + _ERROR_FLOOR
    cost = _cost_at_any_rate(goal, floors) if any_rate else _cost(goal, floors)
    operands, others = sorted(set(related).intersection(allowed)), sorted(set(allowed).difference(related))
    if not operands:
        return []
    # Between equal calculations, the one whose cells are filled in more rows comes first.
    chains, results = [(Step(ADD, column),) for column in operands], cells[operands]
    costs, (steps, terms) = cost(results), _steps(cells, operands)
    found: list[Chain] = [chains[costs.argmin()]]
    lowest = costs.min()
    hints, most_steps = None, MOST_RATE_STEPS if any_rate else _MOST_STEPS
    while len(found) < most_steps and lowest > np.log(floors).mean() + _STEP_COST:
        if len(found) >= _BLIND_STEPS and lowest > _CLOSE:
            break
        if others and len(found) > 1 and lowest < _CLOSE:
            hints = steadied(rows[:, others]) if hints is None else hints
            misses = steadied(np.transpose([goal - results[0], goal / results[0]]))
            hinted = np.argsort(-abs(misses.T @ hints), axis=1, kind="stable")[:, :_HINTED]
            steps, terms = _steps(cells, sorted({*operands, *np.take(others, hinted).ravel().tolist()}))
        n_sums = sum(step.operation == ADD for step in steps)
        longer = np.concatenate([results[:, None] + terms[:n_sums], results[:, None] * terms[n_sums:]], axis=1)
        costs = cost(longer)
        is_used = np.zeros((len(chains), len(cells)), bool)
        for used, chain in zip(is_used, chains, strict=True):
            used[[step.column for step in chain]] = True
        costs[is_used[:, [step.column for step in steps]]] = np.inf
        distinct, best = np.unique(costs.round(9), return_index=True)  # a + b is b + a
        if distinct[0] > lowest - _STEP_COST and (len(found) > 1 or distinct[0] == np.inf):
            break
        shorter, added = np.divmod(best[distinct < np.inf][:_BEAM], len(steps))
        chains, results = [(*chains[a], steps[b]) for a, b in zip(shorter, added, strict=True)], longer[shorter, added]
        found.append(chains[0])
        lowest = min(lowest, distinct[0])
    return found


def _steps(cells: np.ndarray, operands: Sequence[int]) -> tuple[list[Step], np.ndarray]:
    """The steps that these columns allow, sums first, and what each adds or multiplies by."""
    steps = [Step(ADD, column, 0.0, sign) for sign in (1.0, -1.0) for column in operands]
    steps += [Step(operation, column) for operation in (MULTIPLY, DIVIDE) for column in operands]
    for column, lowest, highest in zip(operands, cells[operands].min(axis=1), cells[operands].max(axis=1), strict=True):
        if lowest >= 0 and 0 < highest <= 100:  # it may be a rate, as a fraction or in percent
            scale = 1.0 if highest <= 1 else 0.01
            steps += [Step(MULTIPLY, column, 1.0, -scale), Step(MULTIPLY, column, 1.0, scale)]
            steps += [Step(DIVIDE, column, 1.0, scale), *[Step(MULTIPLY, column, 0.0, scale)] * (scale < 1)]
    operations, columns, offsets, factors = np.array([(s.operation, s.column, s.offset, s.factor) for s in steps]).T
    terms = offsets[:, None] + factors[:, None] * cells[columns.astype(np.intp)]
    return steps, np.where(operations[:, None] == DIVIDE, 1 / terms, terms)


def _cost(goal: np.ndarray, floors: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    def cost(results: np.ndarray) -> np.ndarray:
        errors = abs(results / goal - 1).astype(np.float32)
        return np.log(np.fmin(np.maximum(errors, floors.astype(np.float32)), 1e3)).mean(axis=-1, dtype=np.float64)

    return cost


def _cost_at_any_rate(goal: np.ndarray, floors: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Each row's error is how far its ratio is from the next row's in order, which is nothing if ratios repeat."""
    floor = np.exp(np.log(floors).mean())

    def cost(results: np.ndarray) -> np.ndarray:
        ratios = np.sort(np.log(abs(results / goal).astype(np.float32)), axis=-1)
        return np.log(np.fmin(np.diff(ratios) * np.float32(len(goal) / 4) + np.float32(floor), 1e3)).mean(
            axis=-1, dtype=np.float64
        )

    return cost
