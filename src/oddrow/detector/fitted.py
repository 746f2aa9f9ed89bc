"""The fitted detector, as data.

A fitted detector holds all that scoring needs, the cut included, so scanning is a pure function of it: a row gets the
same score and flag alone, in any batch, or in another process.
"""

from dataclasses import dataclass

import numpy as np

from oddrow.columns.layout import Layout
from oddrow.columns.profile import Profile
from oddrow.columns.schema import Schema
from oddrow.detector.calibration import Calibration
from oddrow.detector.threshold import Cut
from oddrow.detector.unreadable import Readable
from oddrow.errors import OddrowError
from oddrow.methods.model import Model
from oddrow.methods.registry import METHODS
from oddrow.methods.taught.background import Background
from oddrow.methods.taught.model import TaughtModel

Settings = tuple[tuple[str, int | float | str | tuple[int | str | tuple[str, float], ...]], ...]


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
    options: str = ""  # those that the user gave, as JSON; format 1 did not keep them
    background: Background | None = None  # what learning from verdicts needs of the training rows; not in format 1

    @property
    def schema(self) -> Schema:
        return self.layout.schema

    @property
    def columns(self) -> list[str]:
        """The names of the model's columns: the schema's, then any derived from an entity's history."""
        return self.layout.extended.names

    @property
    def inputs(self) -> list[str]:
        """For each of the layout's ``input_names``, the table's column. An amount and its currency share one."""
        return [*self.schema.inputs, *self.layout.key_names]

    @property
    def n_training_rows(self) -> int:
        return self.schema.n_rows

    @property
    def n_verdicts(self) -> int:
        """How many reviewed rows the model has been taught."""
        return len(self.model.lessons) if isinstance(self.model, TaughtModel) else 0

    @property
    def rules(self) -> list[str]:
        """The relations between columns that the model learned, in words."""
        return self.model.rules(self.layout)

    def score(self, values: np.ndarray) -> np.ndarray:
        """One score for each row of values. A row with an unreadable cell scores enough to be flagged."""
        readable = Readable.of(values)
        return readable.flagged(self.model.score(readable.values), self.cut.threshold)

    def check(self) -> None:
        if self.method not in METHODS:
            raise OddrowError(f"its method {self.method!r} is unknown")
        if not len(self.layout.kinds) == len(self.columns) == self.model.n_columns == len(self.profile.empty):
            raise OddrowError("its parts differ in their number of columns")
        if self.background and not self.background.for_saving().suits(self.model):
            raise OddrowError("its sample of the training rows does not fit its model")
