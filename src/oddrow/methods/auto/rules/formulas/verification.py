"""Tests a calculation on the sample, and settles its rates, its rounding and its exceptions."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oddrow.methods.auto.rules.groups import FEW_VALUES, Grouping
from oddrow.methods.auto.rules.rule import ADD, FLAT, Chain, evaluate
from oddrow.methods.auto.rules.scorers import ANY_RATE, EXEMPT, Formula
from oddrow.methods.auto.rules.surprise import FEW_MISTAKES, MISTAKES, fit_curve

FEWEST_ROWS = 10  # with different targets; fewer could agree by chance

_UNITS = np.array([1, 0.1, 0.05, 0.01, 1e-3, 1e-4, 1e-5, 1e-6])
_LOOSEST = 2.51  # units that rounding may explain: those of several terms
_RELATIVE_SLACK = 2e-7  # what float32 loses on both sides
_LEAST_HOLDS, _MOST_BY_CHANCE = 0.8, 0.3  # of the rows; and of the rows when each is given another's target
_LEAST_HOLDS_AT_ANY_RATE = 0.9  # a choice of rates lets more rows agree by chance
_RATE_ROWS, _TRIED_RATES, _MOST_RATES = 2048, 48, 8
_LEAST_RATE_SHARE, _FEWEST_RATE_ROWS = 0.025, 4  # a rarer rate may be a repeated mistake
_SAME_RATE = 0.005  # a rate so close to another is only the rounding of a price
_NEAR = 4  # slacks, within which an error looks like a larger rounding
_MOST_SLACK = 0.02  # of the target's spread
_MEASURED_ROWS, _MOST_DOUBT = 32, 0.005  # the rarest rate may rest on so few
_CHANCE_ERROR = 9  # three standard errors, squared
_LEAST_TOLD = 1 / 3  # of the information; a column that tells less is not what decides the rate
_OWN_RATE_SHARE = 0.85  # of a group's rows
_LEAST_REACH = 1e-7  # any deviation beyond the slack is a plain break


def rounding_unit(cells: np.ndarray) -> float:
    """The coarsest unit that nearly all cells are multiples of; 0 if there is none."""
    multiples = cells[abs(cells) > 0][:256, None] / _UNITS
    fits = (abs(multiples - multiples.round()) <= np.minimum(_RELATIVE_SLACK * abs(multiples), 0.05)).sum(axis=0)
    return float(_UNITS[fits >= 0.95 * len(multiples)].max(initial=0))


def fit_formula(
    sample: np.ndarray,
    searched: np.ndarray,
    target: int,
    steps: Chain,
    unit: float,
    groupings: Sequence[Grouping],
    any_rate: bool,
) -> Formula | None:
    """The formula, if the calculation that was found on the ``searched`` rows is one."""
    loosest = _LOOSEST * unit
    if not _is_promising(searched[:, target], evaluate(np, steps, np.nan_to_num(searched)), loosest, any_rate):
        return None
    steps = _with_blanks_as_zero(sample[:_RATE_ROWS], target, steps, loosest)
    cells, base = sample[:, target], evaluate(np, steps, sample)
    rows = np.flatnonzero(np.isfinite(cells) & np.isfinite(base) & ((cells != 0) | (base != 0)))
    cells, base = cells[rows], base[rows]
    rates = _rates(cells[:_RATE_ROWS], base[:_RATE_ROWS], 1.01 * unit, [] if any_rate else [1.0])
    if len(rows) < FEWEST_ROWS or not any(rates):
        return None
    errors = _errors(cells, base, rates)
    slack = _slack(nearest := errors.min(axis=0), unit)
    classes = np.where(nearest <= slack, errors.argmin(axis=0), len(rates))
    filled = cells != 0
    by_chance = (_errors(np.roll(cells[filled], 1), base[filled], rates) <= slack).any(axis=0)
    least = _LEAST_HOLDS_AT_ANY_RATE if any_rate else _LEAST_HOLDS
    if np.mean(classes[filled] < len(rates)) < least or by_chance.mean() > _MOST_BY_CHANCE:
        return None
    # Rounding ends sharply. Where errors thin out slowly, the columns are only close, as neighbouring pixels are.
    n_near = np.count_nonzero((nearest > slack) & (nearest <= _NEAR * slack))
    if n_near > max(FEW_MISTAKES, MISTAKES * filled.sum()) or _slack_hides_errors(cells[filled], slack, unit):
        return None

    used = {target, *(step.column for step in steps)}
    grouping = _telling([one for one in groupings if one.column not in used], rows, classes)
    own = _own_rates(grouping, rows, classes, rates, cells, base, unit) if grouping else np.full(2, ANY_RATE)
    is_plain = rates[0] == 1 and np.mean(classes[filled] == 0) >= _LEAST_HOLDS
    if is_plain and not (np.isfinite(own) & (own != 1)).any():
        rates = [rate for rate in rates if rate in (0, 1)]  # the others are some of many discounts: the curve's job
    elif not any_rate and rates[0] == 1 and np.mean(classes[filled] == 0) < 1 - _LEAST_HOLDS:
        return None
    own[(own == rates[0]) & (len(rates) == 1)] = ANY_RATE
    grouping, has_own = grouping if (own != ANY_RATE).any() else None, own[1:] != ANY_RATE
    doubt = _doubt(steps, [*rates, *own[np.isfinite(own)]], cells[filled & (nearest <= slack)], unit)
    formula = Formula(
        target=target,
        steps=steps,
        group=grouping.column if grouping else -1,
        keys=grouping.keys[has_own] if grouping else np.zeros(0),
        rates=np.unique(rates),
        own_rates=own[1:][has_own],
        rate_if_empty=own.item(0),
        slack=slack,
        relative_slack=_RELATIVE_SLACK + doubt,
        curve=FLAT,
    )
    deviations = formula.deviation(np, sample)
    holds = np.mean(deviations[deviations == deviations] == 0)
    return replace(
        formula,
        holds=float(holds),
        curve=fit_curve(deviations, _LEAST_REACH, may_be_many=len(steps) > 1),
    )


def _errors(cells: np.ndarray, base: np.ndarray, rates: Sequence[float] | np.ndarray) -> np.ndarray:
    """With shape (rates, rows), less what a float32 might have lost."""
    return abs(cells - base * np.asarray(rates)[:, None]) - 2 * _RELATIVE_SLACK * abs(cells)


def _is_promising(cells: np.ndarray, base: np.ndarray, slack: float, any_rate: bool) -> bool:
    """A quick look at a few rows, which spares nearly every chance calculation the rest."""
    agreeing = (_errors(cells, base, cells / base if any_rate else [1.0]) <= slack).sum(axis=1)
    return bool(np.mean(agreeing >= _FEWEST_RATE_ROWS) > 0.5 if any_rate else agreeing[0] > 0.4 * len(cells))


def _with_blanks_as_zero(rows: np.ndarray, target: int, steps: Chain, slack: float) -> Chain:
    """An empty cell is a gap, unless its rows come out right without it."""
    is_right = _errors(rows[:, target], evaluate(np, steps, np.nan_to_num(rows)), [1.0])[0] <= slack
    settled = []
    for step in steps:
        blanks = is_right[np.isnan(rows[:, step.column]) & (abs(rows[:, target]) > 0)]
        is_none = len(blanks) > FEW_MISTAKES and blanks.mean() > 1 - 2 * MISTAKES
        settled.append(replace(step, if_empty=0.0) if is_none and (step.operation == ADD or step.offset) else step)
    return tuple(settled)


def _rates(cells: np.ndarray, base: np.ndarray, slack: float, known: list[float]) -> list[float]:
    """The ratios that many rows share, commonest first after the ``known`` ones."""
    rates, fewest = list(known), max(_FEWEST_RATE_ROWS, _LEAST_RATE_SHARE * len(cells))
    is_left = (_errors(cells, base, rates) > slack).all(axis=0) & (base != 0)
    while len(rates) < _MOST_RATES and np.count_nonzero(is_left) >= fewest:
        cells, base = cells[is_left], base[is_left]
        precise = np.argsort(-abs(base[: 4 * _TRIED_RATES]), kind="stable")[: 2 * _TRIED_RATES : 2]
        alike = _errors(cells, base, cells[precise] / base[precise]) <= slack
        alike = alike[alike.sum(axis=1).argmax()]
        if len(np.unique(base[alike])) < _FEWEST_RATE_ROWS or np.count_nonzero(alike) < fewest:
            break
        mean = cells[alike] @ base[alike] / (base[alike] @ base[alike])
        if any(abs(mean - rate) < _SAME_RATE * abs(rate) for rate in rates):
            break
        tried = np.array([float(f"{mean:.{digits}g}") for digits in (1, 2, 3, 4, 5, 12)])  # people choose short rates
        errors = np.square(cells[alike] - base[alike] * tried[:, None]).sum(axis=1)
        as_good = errors.min() * (1 + _CHANCE_ERROR / alike.sum()) + np.square(_RELATIVE_SLACK * cells[alike]).sum()
        rates.append(tried.item(np.argmax(errors <= as_good)))
        is_left = ~alike & (_errors(cells, base, rates[-1:])[0] > slack)
    return rates


def _slack(errors: np.ndarray, unit: float) -> float:
    """A cent is always rounding, and two if many rows need that. A whole unit is only if many do."""
    few = max(1, MISTAKES / 10 * len(errors))
    for share in (0.51, 1.51)[unit < 1 :]:
        if np.count_nonzero((errors > share * unit) & (errors <= _LOOSEST * unit)) <= few:
            return share * unit
    return _LOOSEST * unit


def _doubt(steps: Chain, rates: list[float], cells: np.ndarray, unit: float) -> float:
    """How far off a rate or a weight may be, as a share of it, when it was measured on cells rounded to this unit."""
    is_exact = {*rates, *(abs(step.factor) for step in steps if step.operation == ADD)} <= {0, 1}
    return 0.0 if is_exact else float(min(2 * unit / np.sqrt(np.square(cells[:_MEASURED_ROWS]).sum()), _MOST_DOUBT))


def _slack_hides_errors(cells: np.ndarray, slack: float, unit: float) -> bool:
    """Whether more than exact rounding is allowed, and that is a real part of the target's spread."""
    return slack > unit and slack > _MOST_SLACK * np.diff(np.quantile(cells[:_RATE_ROWS], [0.1, 0.9])).item()


def _telling(groupings: Sequence[Grouping], rows: np.ndarray, classes: np.ndarray) -> Grouping | None:
    """The column that best tells which rate a row has, or that it has none, if one tells a good part of that."""
    totals = np.bincount(classes)
    if np.sort(np.append(totals, 0))[-2] <= FEW_MISTAKES:
        return None
    best, least = None, (1 - _LEAST_TOLD) * _information(totals[None])
    for grouping in groupings:
        counts = _cross_table(grouping, rows, classes, len(totals))
        if (left := _information(counts) + np.count_nonzero(counts) * math.log(len(rows)) / 2) < least:
            best, least = grouping, left
    return best


def _own_rates(
    grouping: Grouping,
    rows: np.ndarray,
    classes: np.ndarray,
    rates: list[float],
    cells: np.ndarray,
    base: np.ndarray,
    unit: float,
) -> np.ndarray:
    """For the rows without a group, and then for each group.

    One of a few kinds of row, such as a foreign currency, may differ from all the others. One vendor in many may not.
    """
    counts = _cross_table(grouping, rows, classes, len(rates) + 1)
    sizes, usual, most = counts.sum(axis=1), counts.argmax(axis=1), counts.max(axis=1)
    is_own = (most >= _OWN_RATE_SHARE * sizes - 1) & (most >= _FEWEST_RATE_ROWS)
    own = np.where(is_own, np.append(rates, ANY_RATE)[usual], ANY_RATE)
    for group in np.flatnonzero(usual == len(rates)) if len(grouping.keys) <= FEW_VALUES else ():
        members = np.flatnonzero(grouping.codes[rows] + 1 == group)[:_RATE_ROWS]
        found = _rates(cells[members], base[members], 1.01 * unit, [])[:1]
        agreeing = np.count_nonzero(_errors(cells[members], base[members], found) <= 1.01 * unit)
        own[group] = found[0] if agreeing >= _OWN_RATE_SHARE * len(members) else EXEMPT
    return own


def _cross_table(grouping: Grouping, rows: np.ndarray, classes: np.ndarray, n_classes: int) -> np.ndarray:
    """The first line counts the rows without a group."""
    cells = (grouping.codes[rows] + 1) * n_classes + classes
    return np.bincount(cells, minlength=(len(grouping.keys) + 1) * n_classes).reshape(-1, n_classes)


def _information(counts: np.ndarray) -> float:
    """The nats that it takes to give each row's class, knowing its line of the table."""
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    return float(-(counts * np.log(shares.clip(1e-300))).sum())
