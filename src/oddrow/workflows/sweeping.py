"""``oddrow sweep``: DBSCAN at every setting of a grid, on a table's scaled columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from oddrow.density.sweep import GridMetrics, Sweep, dbscan_sweep
from oddrow.detector.keywords import PictureOptions, Pictures, checked, taken
from oddrow.detector.options import FitOptions
from oddrow.detector.unreadable import Readable
from oddrow.methods.classic.fit import scaled_features
from oddrow.pipeline.datasets import loaded
from oddrow.pipeline.training import prepare
from oddrow.runtime.threads import limit_threads
from oddrow.workflows.files import check_outputs, write_plots
from oddrow.workflows.observer import observer
from oddrow.workflows.runs import column_roles


@dataclass(frozen=True, eq=False)
class TableSweep:
    """What `sweep` found: the ``grid`` as `dbscan_sweep` gives it, and with a label the ``rates`` of each setting."""

    grid: Sweep
    rates: GridMetrics | None
    facts: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """All that ``--json`` prints."""
        grid, (eps, min_samples) = self.grid, self.grid.suggestion
        names = "eps", "min_samples", "core_counts", "border_counts", "noise_counts"
        return {
            **self.facts,
            **{name: getattr(grid, name) for name in names},
            **(self.rates._asdict() if self.rates else {}),
            "suggestion": {"eps": eps, "min_samples": min_samples, "noise": int(grid.noise(eps, min_samples).sum())},
        }

    def pictures(self) -> dict[str, Any]:
        from oddrow import plot

        grid, mark = self.grid, self.grid.suggestion
        axes, (eps, min_samples) = (grid.eps.tolist(), grid.min_samples.tolist()), mark
        pictures = {"sweep": plot.sweep(grid.noise_counts, *axes, mark=mark)}
        if self.rates:
            pictures["sweep-f1"] = plot.sweep(self.rates.f1, *axes, title="F1", mark=mark)
        if min_samples <= len(grid.locations):
            pictures["k-distances"] = plot.k_distances(grid.k_distances(min_samples), min_samples=min_samples, eps=eps)
        return pictures


def sweep(
    table: Any,
    radii: Sequence[float] | None = None,
    sizes: Sequence[int] | None = None,
    **options: Unpack[PictureOptions],
) -> TableSweep:
    """Do what ``oddrow sweep`` does: count DBSCAN's core, border and noise rows at each setting.

    Parameters
    ----------
    table : path, frame, 2-D array or list of dicts
    radii, sizes : sequence, optional
        The values of ``eps`` and of ``min_samples`` to try.
    **options
        Those of `Detector` for the columns, ``metric`` and ``scale``, and ``plots``, a folder for the pictures.
    """
    given = checked(options, PictureOptions)
    outputs, n_jobs = taken(given, Pictures), given.pop("n_jobs", None)
    asked = FitOptions.of(given | {"method": "dbscan"})
    settings = {name: asked.method_settings[name] for name in ("metric", "scale")}
    check_outputs([], outputs)
    with limit_threads(n_jobs):
        observer().prepared(training := prepare(loaded(table, asked.reading), asked))
        *_, features = scaled_features(training.layout, Readable.of(training.values).values, settings["scale"])
        grid, known = dbscan_sweep(features, radii, sizes, metric=settings["metric"]), training.known
    rates = None if known is None else grid.evaluate(np.where(known < 0, np.nan, known))
    found = TableSweep(
        grid, rates, {"rows": len(features), **settings, "columns": column_roles(training.layout.schema)}
    )
    if "plots" in outputs:
        write_plots(found.pictures(), outputs)
    return found
