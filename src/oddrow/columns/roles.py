"""Gives every column of a training table its role."""

import dataclasses
import re
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from oddrow.columns.census import Census
from oddrow.columns.column import USED_ROLES, Column
from oddrow.columns.guesses.evidence import Evidence, Guess
from oddrow.columns.guesses.figures import may_be_times
from oddrow.columns.guesses.kinds import guess
from oddrow.columns.guesses.number_traits import digit_traits
from oddrow.columns.results import RESULT_COLUMNS
from oddrow.columns.schema import Schema, Unused
from oddrow.errors import OddrowError
from oddrow.tables.cells.numbers import cast_plain, stated_mark
from oddrow.tables.cells.words import name_hint, name_order
from oddrow.tables.table import HEAD_ROWS, ArrayTable, Table
from oddrow.text.escaping import quoted

ROLES = (*USED_ROLES, "identifier", "text")
_SAMPLE_CELLS = 200_000
_PLAIN_START = re.compile(r"[+-]?(?:[0-9.,]+(?:e[+-]?[0-9]+)?|nan|inf|infinity)", re.IGNORECASE)


def fit_schema(
    table: Table,
    *,
    label: str | None = None,
    ignore: Iterable[str] = (),
    entity: str | None = None,
    time: str | None = None,
    roles: Mapping[str, str] | None = None,
    census: Census | None = None,
) -> tuple[Schema, np.ndarray]:
    """The schema of a training table, and the table's values under it. A sample comes with a ``census`` of all rows."""
    if not (table.n_rows and table.columns):
        raise OddrowError(
            f"{table.name} has no {'rows' if table.columns else 'columns'}; there is nothing to learn from"
        )
    chosen = _chosen_roles(table, label, ignore, entity, time, roles or {})
    guesses: dict[str, Guess] = {
        name: (Unused(name.strip(), role, "as asked"), None) for name, role in chosen.items() if role not in USED_ROLES
    }
    if set(list(RESULT_COLUMNS)[:3]) <= set(table.columns):
        earlier = [name for name in RESULT_COLUMNS if name in table.columns and name not in chosen]
        guesses |= {name: (Unused(name, "ignored", "a result of an earlier scan"), None) for name in earlier}
    census = census or Census(table)
    rest, units = _guess_rest(table, census, chosen, [name for name in table.columns if name not in guesses])
    guesses |= rest

    # Names that differ only in spaces around them keep those spaces.
    names = [guesses[name][0].name for name in table.columns]
    names = names if len(set(names)) == len(names) else table.columns
    found = [guesses[own][0] for own in table.columns]
    found = [one if one.name == n else dataclasses.replace(one, name=n) for one, n in zip(found, names, strict=True)]
    named = dict(zip(table.columns, names, strict=True))
    for own, beside in units.items():
        name = beside.name if table.origin.match(beside.name) is None else f"{beside.name} in the cells of {own}"
        found.append(dataclasses.replace(beside, name=name, source=named[own]))
    used = sorted((column for column in found if isinstance(column, Column)), key=lambda one: name_order(one.name))
    unused = tuple(column for column in found if isinstance(column, Unused))
    if not any(column.role != "category" or column.categories for column in used):
        seen = ", ".join(f"{quoted(column.name)} ({column.role})" for column in unused[:8]) or "empty columns"
        raise OddrowError(
            f"{table.name} has no usable column, only {seen}; if one holds numbers or categories, say so with "
            "--role COLUMN=number or --role COLUMN=category"
        )
    schema = Schema(tuple(used), unused, tuple(names), census.n_rows, table.origin.separator)
    return schema, schema.values(
        table, {named[own]: values for own, (_, values) in guesses.items() if values is not None}
    )


def _chosen_roles(
    table: Table,
    label: str | None,
    ignore: Iterable[str],
    entity: str | None,
    time: str | None,
    roles: Mapping[str, str],
) -> dict[str, str]:
    for name, role in roles.items():
        if role not in ROLES:
            raise OddrowError(f"{quoted(role)} is not a role for column {quoted(name)}; use {', '.join(ROLES)}")
    asked = [(time, "time"), *roles.items(), (entity, "identifier")]
    asked += [(name, "ignored") for name in ignore]
    chosen: dict[str, str] = {}
    for given, role in (*asked, (label, "label")):
        if given is not None:
            own = table.find(given)
            chosen |= dict.fromkeys(_halves(table, own), role)
    return chosen


def _halves(table: Table, name: str) -> list[str]:
    """The columns that are really this one: files stacked under headers that differ in case never fill both."""
    group = table.origin.namesakes_of(name)
    if len(group) > 1:
        filled = table.frame.select(pl.sum_horizontal(pl.col(other).cast(pl.String).ne("") for other in group).max())
        if (filled.item() or 0) <= 1:
            return group
    return [name]


def _guess_rest(
    table: Table, census: Census, chosen: Mapping[str, str], names: list[str]
) -> tuple[dict[str, Guess], dict[str, Column]]:
    """The guess for each of these columns, and the category of units for each that mixes them."""
    headers = dict(zip(table.columns, table.origin.headers, strict=True))
    hints = {name: name_hint(headers[name]) for name in names}
    simple = [n for n in names if n not in chosen and hints[n] != "time" and len(table.origin.namesakes_of(n)) == 1]
    guesses = _fractions(table, simple)
    evidence = {}
    for name in (name for name in names if name not in guesses):
        first, *others = _halves(table, name)
        cells = table.column(name, merged=bool(others))
        if name != first:
            guesses[name] = Unused(name.strip(), "ignored", f"read as part of {first.strip()}"), None
        elif not headers[name].strip() and cells.dtype == pl.String and cells.str.strip_chars().eq("").all():
            guesses[name] = Unused(name, "ignored", "no name and no values"), None
        else:
            declared = not isinstance(table, ArrayTable) and table.frame[name].dtype in (pl.Categorical, pl.Enum)
            hint = "code" if declared and hints[name] in ("", "quantity", "numbered") else hints[name]
            evidence[name] = Evidence(table, census, cells, hint, chosen.get(name, ""), merged=bool(others))

    text = {name: (column.cells, "") for name, column in evidence.items() if _may_be_plain(column.cells)}
    plain = cast_plain(table, text) if text else {}
    for name, numbers in plain.items():
        evidence[name].plain = numbers
    complete = {name: plain[name] for name in simple if name in plain and evidence[name].is_plain}
    guesses |= _fractions(table, list(complete), complete)
    for name in (name for name in evidence if name not in guesses):
        role, values = guess(evidence[name])
        if evidence[name].merged and isinstance(role, Column):
            role = dataclasses.replace(role, merged=True)
        guesses[name] = role, values
    return guesses, {
        name: dataclasses.replace(one.units, merged=one.merged) for name, one in evidence.items() if one.units
    }


def _may_be_plain(cells: pl.Series) -> bool:
    """Whether this is text that starts as a column of plain numbers would. Casting any other is a wasted pass."""
    return cells.dtype == pl.String and _PLAIN_START.fullmatch(cells[0] or "0") is not None


def _fractions(table: Table, names: list[str], parsed: dict[str, pl.Series] | None = None) -> dict[str, Guess]:
    """Settle, all at once, the columns of floats that show a fraction and are too small to be times."""
    rows = np.unique(np.linspace(0, table.n_rows - 1, min(HEAD_ROWS, _SAMPLE_CELLS // len(table.columns))).astype(int))
    if isinstance(table, ArrayTable):
        sample = table.matrix[rows][:, [table.places[name] for name in names]].astype(np.float64)
    else:
        frame = table.frame if parsed is None else pl.DataFrame(parsed)
        types = frame.schema
        names = [name for name in names if types[name].is_float()]
        sample = frame[rows, names].to_numpy().astype(np.float64) if names else np.zeros((1, 0))
    mark = stated_mark(table) if parsed or table.origin.separator else ""
    shows_fraction = ((np.floor(sample) < sample).any(axis=0) & ~may_be_times(sample)).tolist()
    return {
        name: (Column(name.strip(), "number", convention=mark, **traits), parsed[name] if parsed else None)
        for name, traits, is_settled in zip(names, digit_traits(sample), shows_fraction, strict=True)
        if is_settled
    }
