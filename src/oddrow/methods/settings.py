"""The methods' settings. Each line is at once a typed keyword in Python, a command-line option and a check.

To add one, add its line here and its default to the method's row in ``METHODS``. ``--help`` reads this file, so it
must import nothing heavy.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, get_args

Names = str | int | Iterable[str | int]  # one column or several
Metric = Literal["euclidean", "manhattan", "chebyshev", "cosine"]
Scale = Literal["robust", "standard", "minmax", "l1", "none"]


class Rule(NamedTuple):
    accepts: Callable[[Any], bool]
    wording: str


class Option(NamedTuple):
    """What the command line and the checks need to know of a keyword. None always means its default."""

    metavar: str
    help: str
    form: Literal["text", "flag", "whole", "wholes", "whole_or_word", "number", "names", "roles", "weights"] = "text"
    rule: Rule | None = None
    flag: str = ""  # where it is not the keyword's own name


def one_of(names: Collection[str]) -> Rule:
    return Rule(lambda value: isinstance(value, str) and value in names, f"one of {', '.join(names)}")


def whole(least: int, most: int) -> Rule:
    wording = f"a whole number from {least} to {most:,}"
    return Rule(lambda value: isinstance(value, Integral) and least <= int(value) <= most, wording)


_COUNT = whole(1, 100_000)
_COUNTS = Rule(
    lambda value: all(map(_COUNT.accepts, value if isinstance(value, tuple | list) and value else [value])),
    f"{_COUNT.wording}, or several",
)
_LEVEL = Rule(lambda value: value == "full" or whole(0, 2**63).accepts(value), "'full' or a whole number, 0 or more")
_POSITIVE = Rule(lambda value: isinstance(value, Real) and 0 < float(value) < math.inf, "a number above 0")
_WEIGHTS = Rule(
    lambda value: isinstance(value, Mapping) and all(one == 0 or _POSITIVE.accepts(one) for one in value.values()),
    "a number, 0 or more, for each column named",
)
_METRIC, _SCALE = one_of(get_args(Metric)), one_of(get_args(Scale))


class MethodSettings(TypedDict, total=False):
    weight: Annotated[Mapping[str, float] | None, Option("COL=W", "make a column count W times.", "weights", _WEIGHTS)]
    only_high: Annotated[Names | None, Option("COL", "count only this column's high values as odd.", "names")]
    only_low: Annotated[Names | None, Option("COL", "count only this column's low values as odd.", "names")]
    trees: Annotated[int | None, Option("N", "how many trees.", "whole", _COUNT)]
    sample_size: Annotated[int | None, Option("N", "rows for each tree.", "whole", whole(1, 1_000_000))]
    extension_level: Annotated[
        int | Literal["full"] | None, Option("N|full", "a split combines N + 1 features.", "whole_or_word", _LEVEL)
    ]
    k: Annotated[
        int | Sequence[int] | None,
        Option("N", "neighbours; with 10,20,40 the largest factor counts. Default: up to 20.", "wholes", _COUNTS),
    ]
    eps: Annotated[float | None, Option("D", "the radius, once scaled. Default: from the data.", "number", _POSITIVE)]
    min_samples: Annotated[
        int | None, Option("N", "rows within eps, itself included, that make a row core. Default: 5.", "whole", _COUNT)
    ]
    metric: Annotated[Metric | None, Option("NAME", f"the distance, {_METRIC.wording}.", "text", _METRIC)]
    scale: Annotated[Scale | None, Option("NAME", f"how columns are scaled, {_SCALE.wording}.", "text", _SCALE)]
