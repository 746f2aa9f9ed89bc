"""Everything that a user can choose about a fit, checked before any table is read."""

import difflib
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from oddrow.detector.threshold import CutRequest
from oddrow.errors import OddrowError
from oddrow.methods.classic.scales import SCALES
from oddrow.methods.registry import METHODS

_Rule = tuple[Callable[[Any], bool], str]


def _count_up_to(most: int) -> _Rule:
    return (lambda value: isinstance(value, Integral) and 1 <= int(value) <= most), f"a whole number from 1 to {most:,}"


def _one_of(names: Collection[str]) -> _Rule:
    return (lambda value: isinstance(value, str) and value in names), f"one of {', '.join(names)}"


def _one_or_several(rule: _Rule) -> _Rule:
    accepts, wording = rule
    return (
        lambda value: all(map(accepts, value if isinstance(value, tuple | list) and value else [value])),
        f"{wording}, or several",
    )


_SETTINGS: dict[str, _Rule] = {
    "trees": _count_up_to(100_000),
    "sample_size": _count_up_to(1_000_000),
    "extension_level": (
        lambda value: value == "full" or (isinstance(value, Integral) and int(value) >= 0),
        "'full' or a whole number, 0 or more",
    ),
    "k": _one_or_several(_count_up_to(100_000)),
    "eps": (lambda value: isinstance(value, Real) and 0 < float(value) < math.inf, "a number above 0"),
    "min_samples": _count_up_to(100_000),
    "metric": _one_of(["euclidean", "manhattan", "chebyshev", "cosine"]),
    "scale": _one_of(SCALES),
}
# scikit-learn's names for the same things.
_ELSEWHERE = {"contamination": "rate", "n_estimators": "trees", "max_samples": "sample_size", "n_neighbors": "k"}


@dataclass(frozen=True)
class FitOptions:
    method: str = "auto"
    label: str | None = None
    positive: Any = None
    ignore: tuple[str, ...] = ()
    roles: Mapping[str, str] = field(default_factory=dict)
    entity: str | None = None
    time: str | None = None
    seed: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)  # the method's own; None leaves one at its default
    cut: CutRequest = field(default_factory=CutRequest)

    def __post_init__(self) -> None:
        _require("method", self.method, _one_of(METHODS))
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**63):
            raise OddrowError(f"the seed must be a whole number from 0 to 2**63 - 1, not {self.seed!r}")
        for name, value in self.settings.items():
            self._check_setting(name, value)
        if self.entity is not None and self.time is None:
            raise OddrowError("an entity's rows need an order; also name the time column with --time")
        for name, value in ("tpr", self.cut.tpr), ("positive", self.positive):
            if value is not None and self.label is None:
                raise OddrowError(f"--{name} needs known anomalies; name their column with --label")

    @property
    def method_settings(self) -> dict[str, Any]:
        """Every setting of the method, with defaults for those that were not given."""
        given = {name: value for name, value in self.settings.items() if value is not None}
        return {**METHODS[self.method].defaults, **given}

    def _check_setting(self, name: str, value: Any) -> None:
        if name not in _SETTINGS:
            known = [*_SETTINGS, *vars(self), *vars(self.cut)]
            meant = [_ELSEWHERE[name]] if name in _ELSEWHERE else difflib.get_close_matches(name, known, 1)
            guess = "".join(f"; did you mean {close!r}?" for close in meant)
            raise OddrowError(f"there is no option {name!r}{guess}")
        if value is None:
            return
        if name not in METHODS[self.method].defaults:
            owners = " or ".join(method for method in METHODS if name in METHODS[method].defaults)
            raise OddrowError(
                f"--{name.replace('_', '-')} is not a setting of method {self.method}; "
                f"leave it out, or use --method {owners}"
            )
        _require(name, value, _SETTINGS[name])


def _require(name: str, value: Any, rule: _Rule) -> None:
    accepts, wording = rule
    if isinstance(value, bool) or not accepts(value):
        raise OddrowError(f"{name} must be {wording}, not {value!r}")
