"""Everything that a user chose about a fit, checked before any table is read."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from oddrow.detector.keywords import CutChoice, Options, Reading, checked, flag_of, taken
from oddrow.detector.threshold import CutRequest
from oddrow.errors import OddrowError
from oddrow.methods.registry import METHODS
from oddrow.methods.settings import MethodSettings
from oddrow.tables.table import ReadOptions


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
    settings: Mapping[str, Any] = field(default_factory=dict)  # those of the method's that were given
    cut: CutRequest = field(default_factory=CutRequest)
    reading: ReadOptions = field(default_factory=ReadOptions)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """From the keywords of ``Options``, apart from ``n_jobs``."""
        given = dict(keywords)
        if not isinstance(given.get("method", ""), str):
            raise OddrowError("Detector takes a method's name and options; give the table to its fit(table)")
        if not isinstance(label := given.get("label"), str | int | None):
            raise OddrowError("label is the name of a column; add the labels to the table, and give that name")
        seed = given.get("seed", given.pop("random_state", 0))
        given |= {
            "label": None if label is None else str(label),
            "seed": secrets.randbits(63) if seed is None else seed,
        }
        given = checked(given, Options)
        cut, reading = CutRequest(**taken(given, CutChoice)), ReadOptions(**taken(given, Reading))
        return cls(settings=taken(given, MethodSettings), cut=cut, reading=reading, **given)

    def __post_init__(self) -> None:
        for name in self.settings.keys() - METHODS[self.method].defaults.keys():
            owners = " or ".join(method for method in METHODS if name in METHODS[method].defaults)
            raise OddrowError(
                f"{flag_of(name)} is not a setting of method {self.method}; leave it out, or use --method {owners}"
            )
        if self.entity is not None and self.time is None:
            raise OddrowError("an entity's rows need an order; also name the time column with --time")
        for name, value in ("tpr", self.cut.tpr), ("positive", self.positive):
            if value is not None and self.label is None:
                raise OddrowError(f"--{name} needs known anomalies; name their column with --label")

    @property
    def method_settings(self) -> dict[str, Any]:
        """Every setting of the method, with defaults for those that were not given."""
        return {**METHODS[self.method].defaults, **self.settings}

    def to_json(self) -> str:
        """The keywords that ``of`` takes, for the model file. Not ``positive`` or ``query``, which hold cells."""
        named = {name: getattr(self, name) for name in ("ignore", "entity", "time")}
        roles = {str(name): role for name, role in self.roles.items()}
        keywords = {**named, "roles": roles, **self.settings, **asdict(self.cut), **asdict(self.reading)}
        del keywords["query"]
        return json.dumps({name: value for name, value in keywords.items() if value is not None}, default=_plain)


def _plain(value: Any) -> Any:
    return dict(value) if isinstance(value, Mapping) else value.item()  # a NumPy number
