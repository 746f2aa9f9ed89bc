"""A rule as a line of text, and a row's break of it as a reason."""

import math
from collections.abc import Sequence

import numpy as np

from oddrow.columns.keys import KeyColumn
from oddrow.columns.layout import Layout
from oddrow.columns.masks import in_words, mask_and_shape
from oddrow.methods.auto.rules.rule import ADD, MULTIPLY, Rule, Step, evaluate
from oddrow.methods.auto.rules.scorers import ANY_RATE, Formula, Match, Order, Peers
from oddrow.reasons.record import Cell, Reason
from oddrow.reasons.rows import Rows
from oddrow.reasons.rule_phrases import offset, share_of_rows


def describe(rules: Sequence[Rule], layout: Layout) -> list[str]:
    """Two columns that determine each other make one line."""
    lines, pairs = [], {(rule.target, rule.group): rule.holds for rule in rules if isinstance(rule, Match)}
    for rule in rules:
        is_mutual = isinstance(rule, Match) and (rule.group, rule.target) in pairs
        if not (is_mutual and rule.target < rule.group):
            share = min(rule.holds, pairs[rule.group, rule.target]) if is_mutual else rule.holds
            holds = "" if isinstance(rule, Peers) else f" ({share_of_rows(share)})"
            lines.append(_line(rule, layout, is_mutual) + holds)
    return lines


def _line(rule: Rule, layout: Layout, is_mutual: bool) -> str:
    target, group = _name(layout, rule.target), _name(layout, rule.group)
    if isinstance(rule, Formula):
        return f"{target} = {_with_rates(rule, layout)}"
    if isinstance(rule, Order):
        return f"{target} is not before {_written(rule.steps, layout)}"
    if isinstance(rule, Match):
        if not group:
            return f"{target} has {_usual_shape(rule, layout)}"
        return f"{group} and {target} determine each other" if is_mutual else f"{group} determines {target}"
    assert isinstance(rule, Peers)
    if group:
        against = (
            f" {'/' if rule.is_ratio else '-'} {_written(rule.steps, layout, bracketed=True)}" if rule.steps else ""
        )
        return f"{target}{against} is similar among rows with the same {group}"
    if layout.kinds[rule.target] == "time":
        return f"{target} is usually {offset(rule.centres.item(0))} {_written(rule.steps, layout)}"
    return f"{target} is about {_adjusted(rule, layout, rule.centres.item(0))}"


def _with_rates(rule: Formula, layout: Layout) -> str:
    rates, group = np.union1d(rule.rates, rule.own_rates[np.isfinite(rule.own_rates)]), _name(layout, rule.group)
    if len(rates) == 1:
        return _times(rule.steps, layout, rates.item()) + (f", except for some values of {group}" if group else "")
    listed = ", ".join(f"{rate:.4g}" for rate in rates[:-1]) + f" or {rates[-1]:.4g}"
    return f"{_written(rule.steps, layout, sums_bracketed=True)} x {listed}" + (f", by {group}" if group else "")


def explain(rule: Rule, rows: Rows, row: int) -> Reason:
    layout, values, cells = rows.layout, rows.values[row : row + 1], (_cell(rows, row, rule.target),)
    peers = (_cell(rows, row, rule.group),) if rule.group >= 0 else ()
    facts: dict[str, object] = {"holds": rule.holds}
    if isinstance(rule, Match):
        if not peers:
            key = _key(layout, rule.target)
            mask = mask_and_shape(cells[0].text, key.detail)[0]
            shape = (
                "other first letters" if key.n_kept and mask in _usual_masks(rule, key) else in_words([mask], key.level)
            )
            return Reason("shape", cells, facts=facts | {"shape": shape, "usual_shape": _usual_shape(rule, layout)})
        usual = _entry(rule, rule.usual, values)
        return Reason(
            "match",
            cells,
            peers,
            (rows.shown(rule.target, usual),) if _has_text(layout, rule.target, usual) else (),
            facts,
        )

    with np.errstate(all="ignore"):
        base = evaluate(np, rule.steps, values)
        if isinstance(rule, Formula):
            rate = rule.rate(np, values, base).item()
            is_own = len(rule.rates) > 1 or rate != rule.rates[0]
            peers = peers if is_own and rule.of_group(np, rule.own_rates, values, ANY_RATE) != ANY_RATE else ()
            if not (rate or peers) and len(others := rule.rates[rule.rates != 0]):  # an amount was meant, so say which
                rate = others.item(abs(values[0, rule.target] - base * others).argmin())
            expected = _expected(rows, rule, base.item() * rate)
            return Reason(
                "formula",
                cells,
                peers,
                expected,
                facts | {"formula": _times(rule.steps, layout, rate) if rate else "it"},
            )
    if isinstance(rule, Order):
        earlier = rows.cell(row, rule.steps[0].column)
        return Reason("order", cells, (), (earlier,), facts | {"other": earlier.column})
    assert isinstance(rule, Peers)
    centre, cell = _entry(rule, rule.centres, values), values.item(0, rule.target)
    if layout.kinds[rule.target] == "time":
        other = rows.cell(row, rule.steps[0].column)
        facts = {
            "seconds": cell - base.item(),
            "usual_seconds": centre,
            "other": other.column,
            "other_time": other.text,
        }
        return Reason("time_gap", cells, peers, (rows.shown(rule.target, base.item() + centre),), facts)
    if rule.is_ratio:
        value = math.copysign(math.exp(min(centre, 700)) * (base.item() if rule.steps else 1), cell)
    else:
        value = base.item() + centre
    formula = _adjusted(rule, layout, centre) if rule.steps else ""
    return Reason("peers", cells, peers, _expected(rows, rule, value), {"formula": formula})


def _entry(rule: Rule, table: np.ndarray, values: np.ndarray) -> float:
    """That of a row's group, which is known if the row broke the rule."""
    place = rule.keys.searchsorted(values.item(0, rule.group)) if rule.group >= 0 else 0
    return table.item(min(place, len(table) - 1))


def _expected(rows: Rows, rule: Rule, value: float) -> tuple[Cell]:
    """Rounded as the column's own cells are."""
    decimals = rows.layout.schema.columns[rule.target].decimals
    return (rows.shown(rule.target, (round(value, decimals) or value) if decimals >= 0 else value),)


def _key(layout: Layout, column: int) -> KeyColumn:
    return layout.keys[column - layout.first_key]


def _name(layout: Layout, column: int) -> str:
    return layout.input_names[layout.sources[column]] if column >= 0 else ""


def _cell(rows: Rows, row: int, column: int) -> Cell:
    return rows.typed(row, _name(rows.layout, column)) if column >= rows.layout.first_key else rows.cell(row, column)


def _has_text(layout: Layout, column: int, value: float) -> bool:
    """A key is only ever a hash, and so is a category once the model has been saved."""
    kind = layout.kinds[column]
    return kind != "key" and (kind != "category" or layout.schema.columns[column].name_of(value) is not None)


def _usual_masks(rule: Match, key: KeyColumn) -> list[str | None]:
    return [key.known_masks.get(shape) for shape in (rule.usual.item(0), *rule.others[rule.of_pairs == 0].tolist())]


def _usual_shape(rule: Match, layout: Layout) -> str:
    masks = _usual_masks(rule, key := _key(layout, rule.target))
    others = " or another common shape" if None in masks else " and the same first letters" if key.n_kept else ""
    return in_words(list(dict.fromkeys(filter(None, masks))), key.level) + others


def _adjusted(rule: Peers, layout: Layout, centre: float) -> str:
    if rule.is_ratio:
        return _times(rule.steps, layout, math.exp(min(centre, 700)))
    return _written(rule.steps, layout) + _plus(centre)


def _plus(number: float) -> str:
    return f" {'+' if number > 0 else '-'} {_figure(abs(number))}" if number else ""


def _times(steps: Sequence[Step], layout: Layout, rate: float) -> str:
    if rate == 1:
        return _written(steps, layout)
    return f"{_written(steps, layout, sums_bracketed=True)} x {_figure(rate)}"


def _figure(number: float) -> str:
    return f"{number:,.0f}" if 1e4 <= abs(number) < 1e15 else f"{number:.5g}"


def _written(steps: Sequence[Step], layout: Layout, sums_bracketed: bool = False, bracketed: bool = False) -> str:
    """Such as "qty x price x (1 - discount / 100) + fee"."""
    text, is_sum = "", False
    for step in steps:
        name, sign = _name(layout, step.column), "+" if step.factor > 0 else "-"
        if step.operation == ADD:
            term = name if abs(step.factor) == 1 else f"{_figure(abs(step.factor))} x {name}"
            is_sum = bool(text or step.offset)
            text = (f"{text} {sign} {term}" if text else f"{sign}{term}".removeprefix("+")) + _plus(step.offset)
        else:
            term = name if abs(step.factor) == 1 else f"{name} / 100"
            term = f"(1 {sign} {term})" if step.offset else term
            text, is_sum = (
                f"{f'({text})' if is_sum else text} {'x' if step.operation == MULTIPLY else '/'} {term}",
                False,
            )
    return f"({text})" if (sums_bracketed and is_sum) or (bracketed and len(steps) > 1) else text
