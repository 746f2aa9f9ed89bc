"""Options that several commands share. ``app.py`` expands each dataclass here into its fields."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from oddrow.errors import OddrowError

if TYPE_CHECKING:
    from oddrow.detector.options import FitOptions
    from oddrow.detector.threshold import CutRequest
    from oddrow.tables.table import ReadOptions

_MOST_VALUES = 200


def option(metavar: str, text: str, *names: str) -> Any:
    """An option whose help states its own default."""
    return Option(*names, metavar=metavar, help=text, show_default=False)


File = Annotated[
    str, Argument(metavar="FILE", help="A CSV, TSV, Parquet, xlsx or JSON Lines file, or - for standard input.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file that `oddrow scan --save` wrote.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Label = Annotated[str | None, option("COL", "A column of known anomalies: used to evaluate, never to fit.")]
Positive = Annotated[str | None, option("VALUE", "The label's value for an anomaly, if not 1, true or yes.")]
Ignore = Annotated[list[str] | None, option("COL", "Keep a column from the model. Repeatable.")]
Seed = Annotated[int, option("N", "The random seed. Default: 0.")]
Metric = Annotated[str | None, option("NAME", "lof, dbscan: euclidean (default), manhattan, chebyshev or cosine.")]
Scale = Annotated[str | None, option("NAME", "lof, dbscan: robust (default), standard, minmax, l1 or none.")]


@dataclass(frozen=True)
class FileOptions:
    """What settles a file that cannot be read by looking at it."""

    encoding: Annotated[str | None, option("NAME", "The text encoding, such as cp1251.")] = None
    separator: Annotated[str | None, option("CHAR", "The character between fields.")] = None
    sheet: Annotated[str | None, option("NAME", "The workbook's sheet to read.")] = None
    decimal: Annotated[str | None, option(".|,", "The decimal mark.")] = None
    day_first: Annotated[bool | None, option("", "How to read 01/02/2024.", "--day-first/--month-first")] = None

    @property
    def reading(self) -> "ReadOptions":
        from oddrow.tables.table import ReadOptions

        return ReadOptions(self.encoding, self.separator, self.sheet, self.decimal, self.day_first)


@dataclass(frozen=True)
class _RoleOptions:
    label: Label = None
    positive: Positive = None
    ignore: Ignore = None
    role: Annotated[
        list[str] | None,
        option("COL=ROLE", "Overrule a guess: number, category, boolean, time, identifier or text. Repeatable."),
    ] = None
    entity: Annotated[str | None, option("COL", "Compare each row with the earlier rows of this card or user.")] = None
    time: Annotated[str | None, option("COL", "The column that orders an entity's rows.")] = None


@dataclass(frozen=True)
class ColumnOptions(FileOptions, _RoleOptions):
    """How to read a training table, and what its columns are."""


@dataclass(frozen=True)
class MethodOptions:
    method: Annotated[str, option("NAME", "auto (default), forest, robust, extended, lof or dbscan.")] = "auto"
    seed: Seed = 0
    trees: Annotated[int | None, option("N", "Forests: how many trees. Default: 100.")] = None
    sample_size: Annotated[int | None, option("N", "Forests: rows for each tree. Default: 256.")] = None
    extension_level: Annotated[
        str | None, option("N|full", "extended: a split combines N + 1 features. Default: full.")
    ] = None
    k: Annotated[
        list[str] | None,
        option("N", "lof: neighbours; with 10,20,40 the largest factor counts. Default: up to 20.", "--k"),
    ] = None
    eps: Annotated[float | None, option("D", "dbscan: the radius, in scaled units. Default: from the data.")] = None
    min_samples: Annotated[
        int | None, option("N", "dbscan: rows within eps, itself included, that make a row core. Default: 5.")
    ] = None
    metric: Metric = None
    scale: Scale = None


@dataclass(frozen=True)
class CutOptions:
    top: Annotated[int | None, option("N", "Flag the N highest scores.")] = None
    rate: Annotated[float | None, option("R", "Flag this share of the rows, such as 0.01.")] = None
    tpr: Annotated[float | None, option("T", "Flag enough to catch this share of the labelled anomalies.")] = None
    threshold: Annotated[float | None, option("S", "Flag scores of S or more.")] = None

    @property
    def request(self) -> "CutRequest":
        from oddrow.detector.threshold import CutRequest

        return CutRequest(**asdict(self))


def fit_options(columns: ColumnOptions, model: MethodOptions, cut: CutOptions | None = None) -> "FitOptions":
    """The options of a fit, checked."""
    from oddrow.detector.options import FitOptions

    settings = asdict(model)
    if model.extension_level is not None and model.extension_level.isdecimal():
        settings["extension_level"] = int(model.extension_level)
    ks = number_list("--k", model.k, int)
    settings["k"] = ks and (tuple(ks) if ks[1:] else ks[0])
    return FitOptions(
        method=settings.pop("method"),
        label=columns.label,
        positive=columns.positive,
        ignore=tuple(columns.ignore or ()),
        roles=dict(map(_column_and_role, columns.role or ())),
        entity=columns.entity,
        time=columns.time,
        seed=settings.pop("seed"),
        settings=settings,
        cut=(cut or CutOptions()).request,
    )


def number_list(name: str, texts: list[str] | None, kind: Callable[[str], Any]) -> list[Any] | None:
    """The numbers of a repeatable option, each written as 2,4,8 or as FROM:TO:STEP."""
    if not texts:
        return None
    values = []
    for text in ",".join(texts).replace(",", " ").split():
        try:
            numbers = [kind(part) for part in text.split(":")]
        except ValueError:
            numbers = []
        if len(numbers) not in (1, 3) or not all(0 < number < math.inf for number in numbers):
            what = "whole numbers" if kind is int else "numbers"
            raise OddrowError(f"{name} takes {what} above 0, as a list like 2,4,8 or a range like 1:50:5, not {text!r}")
        first, last, step = numbers if len(numbers) == 3 else (numbers[0], numbers[0], 0)
        count = math.floor(min((last - first) / step + 1e-9, _MOST_VALUES)) + 1 if step else 1
        values += [kind(f"{first + i * step:.15g}") if i else first for i in range(count)]
    if not 0 < len(values) <= _MOST_VALUES:
        raise OddrowError(f"{name} takes from 1 to {_MOST_VALUES} values; a range runs upwards, as FROM:TO:STEP")
    return values


def _column_and_role(text: str) -> tuple[str, str]:
    column, equals, role = text.rpartition("=")
    if not equals:
        raise OddrowError(f"--role takes COLUMN=ROLE, such as --role zip=category, not {text!r}")
    return column, role.strip().lower()
