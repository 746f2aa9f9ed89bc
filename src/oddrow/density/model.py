"""What a fitted LOF and a fitted DBSCAN share: the training rows, and the index that is derived from them."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from oddrow.errors import OddrowError
from oddrow.neighbors.distances import METRICS
from oddrow.neighbors.index import NeighborIndex, build_index


@dataclass(frozen=True, eq=False)
class DensityModel:
    # The annotations are what a model file may hold. The estimators also pass sparse rows and library metrics.
    rows: np.ndarray
    metric: str

    @classmethod
    def fitted(cls, index: NeighborIndex, *values: Any) -> Self:
        """A model that keeps the index that fitting built."""
        model = cls(*values)
        model.__dict__["index"] = index
        return model

    @cached_property
    def index(self) -> NeighborIndex:
        return build_index(self.rows, self.metric)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def n_columns(self) -> int:
        return np.shape(self.rows)[1]

    @property
    def n_nearest(self) -> int:
        """How many other rows a row's score is measured against."""
        raise NotImplementedError

    def check_arrays(self, leading: tuple[int, ...], *arrays: np.ndarray) -> None:
        """Raise unless the rows are finite, and each array holds a distance or a ratio for each of them."""
        rows = self.rows
        if not (
            self.metric in METRICS
            and isinstance(rows, np.ndarray)
            and rows.ndim == 2
            and rows.size
            and rows.dtype.kind == "f"
            and np.isfinite(rows).all()
            and all(a.dtype == np.float64 and a.shape == (*leading, len(rows)) and (a >= 0).all() for a in arrays)
        ):
            raise OddrowError("the model's arrays do not fit its training rows")
