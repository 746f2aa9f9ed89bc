"""The options that Python's functions and the command line share, each written once.

A type checker and an editor read the types, and the command line is built from the ``Option`` beside each.
"""

import difflib
import functools
import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypedDict, get_type_hints

from oddrow.errors import OddrowError
from oddrow.methods.registry import METHODS
from oddrow.methods.settings import MethodSettings, Names, Option, Rule, one_of, whole

File = str | os.PathLike[str]
# scikit-learn's names for the same things.
_ELSEWHERE = {"contamination": "rate", "n_estimators": "trees", "max_samples": "sample_size", "n_neighbors": "k"}
_ROLES = "Overrule a guess: number, category, boolean, time, identifier or text."
_SEED = Rule(whole(0, 2**63 - 1).accepts, "a whole number from 0 to 2**63 - 1")


class Reading(TypedDict, total=False):
    query: Annotated[str | None, Option("SQL", "For a database: a SELECT statement, or the name of a table.")]
    encoding: Annotated[str | None, Option("NAME", "The text encoding, such as cp1251.")]
    separator: Annotated[str | None, Option("CHAR", "The character between fields.")]
    sheet: Annotated[str | None, Option("NAME", "The workbook's sheet to read.")]
    decimal: Annotated[str | None, Option(".|,", "The decimal mark.")]
    day_first: Annotated[bool | None, Option("", "How to read 01/02/2024.", "flag", flag="--day-first/--month-first")]
    header_line: Annotated[int | None, Option("N", "The line that holds the column names, from 1.", "whole")]
    no_header: Annotated[bool | None, Option("", "The file has no column names.", "flag")]
    keep_all_rows: Annotated[bool | None, Option("", "Keep the rows that look like totals or notes.", "flag")]


class CutChoice(TypedDict, total=False):
    top: Annotated[int | None, Option("N", "Flag the N highest scores.", "whole")]
    rate: Annotated[float | None, Option("R", "Flag this share of the rows, such as 0.01.", "number")]
    tpr: Annotated[float | None, Option("T", "Flag enough to catch this share of the labelled anomalies.", "number")]
    threshold: Annotated[float | None, Option("S", "Flag scores of S or more.", "number")]


class NamedOptions(CutChoice, MethodSettings, Reading, total=False):
    """Those that ``Detector`` takes by name alone."""

    positive: Annotated[Any, Option("VALUE", "The label's value for an anomaly, if not 1, true or yes.")]
    roles: Annotated[Mapping[str, str] | None, Option("COL=ROLE", _ROLES, "roles", flag="--role")]
    seed: Annotated[int | None, Option("N", "The random seed. Default: 0.", "whole", _SEED)]
    n_jobs: int | None


class Options(NamedOptions, total=False):
    """Every option of a fit."""

    method: Annotated[str, Option("NAME", f"{', '.join(METHODS)}. Default: auto.", "text", one_of(METHODS))]
    label: Annotated[str | int | None, Option("COL", "A column of known anomalies: used to evaluate, never to fit.")]
    ignore: Annotated[Names | None, Option("COL", "Keep a column from the model.", "names")]
    entity: Annotated[str | None, Option("COL", "Compare each row with the earlier rows of this card or user.")]
    time: Annotated[str | None, Option("COL", "The column that orders an entity's rows.")]
    random_state: int | None


class Pictures(TypedDict, total=False):
    plots: Annotated[File | None, Option("FOLDER", "Write the pictures into this folder.")]
    plot_format: Annotated[Literal["png", "svg"], Option("png|svg", "Their format.", "text", one_of(["png", "svg"]))]


class PictureOptions(Options, Pictures, total=False):
    pass


class Reporting(Pictures, total=False):
    report: Annotated[File | None, Option("FILE", "Write a report as one HTML file.")]
    projection: Annotated[
        Literal["pca", "modulo"],
        Option("pca|modulo", "How the scatter plot flattens the columns to two.", "text", one_of(["pca", "modulo"])),
    ]


class Outputs(Reporting, total=False):
    out: Annotated[File | None, Option("FILE", "Write every row with its result: .csv, .parquet, .xlsx, or -.")]
    workbook: Annotated[
        File | None, Option("FILE", "Write the flagged rows as an .xlsx to review, for `oddrow learn`.")
    ]
    save: Annotated[File | None, Option("MODEL", "Write the fitted model, for `oddrow score`.")]


@functools.cache
def described(keywords: Any) -> dict[str, Option | None]:
    """Each keyword of one of the classes above. Those without an ``Option`` are Python's alone."""
    hints = get_type_hints(keywords, include_extras=True)
    return {name: hint.__metadata__[0] if hasattr(hint, "__metadata__") else None for name, hint in hints.items()}


def flag_of(name: str) -> str:
    """A keyword as the command line spells it."""
    option = described(Options).get(name)
    return (option and option.flag) or f"--{name.replace('_', '-')}"


def checked(given: Mapping[str, Any], keywords: Any) -> dict[str, Any]:
    """The keywords that are not None, once each is known and keeps its rule."""
    known, found = described(keywords), {}
    for name, value in given.items():
        if name not in known:
            meant = [_ELSEWHERE[name]] if name in _ELSEWHERE else difflib.get_close_matches(name, known, 1)
            raise OddrowError(f"there is no option {name!r}" + "".join(f"; did you mean {one!r}?" for one in meant))
        if value is None:
            continue
        option = known[name]
        if option and option.rule and (isinstance(value, bool) or not option.rule.accepts(value)):
            raise OddrowError(f"{name} must be {option.rule.wording}, not {value!r}")
        if option and option.form == "names":
            value = tuple(map(str, [value] if isinstance(value, str | int) else value))
        found[name] = value
    return found


def taken(given: dict[str, Any], keywords: Any) -> dict[str, Any]:
    """Those of the ``given`` keywords that belong to one class, which are removed."""
    return {name: given.pop(name) for name in described(keywords) if name in given}
