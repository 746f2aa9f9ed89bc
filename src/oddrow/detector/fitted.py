"""The fitted detector, as data.

A fitted detector holds all that scoring needs, the cut included, so scanning is a pure function of it: a row gets the
same score and flag alone, in any batch, or in another process.
"""

from dataclasses import dataclass

from oddrow.columns.layout import Layout
from oddrow.columns.profile import Profile
from oddrow.columns.schema import Schema
from oddrow.detector.calibration import Calibration
from oddrow.detector.threshold import Cut
from oddrow.errors import OddrowError
from oddrow.methods.model import Model
from oddrow.methods.registry import METHODS

Settings = tuple[tuple[str, int | float | str | tuple[int, ...]], ...]


@dataclass(frozen=True, eq=False)
class FittedDetector:
    TAG = "detector/1"

    method: str
    settings: Settings  # as used, with those that the data decided
    seed: int
    label: str | None  # the column's name
    positive: str | None  # its value for an anomaly, if the user had to give one
    layout: Layout
    profile: Profile
    model: Model
    calibration: Calibration
    cut: Cut

    @property
    def schema(self) -> Schema:
        return self.layout.schema

    @property
    def columns(self) -> list[str]:
        """The names of the model's columns: the schema's, then any derived from an entity's history."""
        return self.layout.extended.names

    @property
    def n_training_rows(self) -> int:
        return self.schema.n_rows

    def check(self) -> None:
        if self.method not in METHODS:
            raise OddrowError(f"its method {self.method!r} is unknown")
        if not len(self.layout.kinds) == len(self.columns) == self.model.n_columns == len(self.profile.empty):
            raise OddrowError("its parts differ in their number of columns")
