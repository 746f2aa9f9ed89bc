"""``oddrow explain --stability``: how many trees a table's top rows and their explanations need to settle."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from oddrow.detector.keywords import CutChoice, PictureOptions, Pictures, checked, taken
from oddrow.detector.options import FitOptions
from oddrow.detector.result import Scan
from oddrow.detector.unreadable import Readable
from oddrow.errors import OddrowError
from oddrow.forest.stability import Stability, stability_study
from oddrow.methods.registry import METHODS
from oddrow.pipeline.datasets import loaded
from oddrow.pipeline.training import fit_and_scan
from oddrow.runtime.threads import limit_threads
from oddrow.workflows.files import check_outputs, write_plots
from oddrow.workflows.row_account import by_input_column, forest_of, forest_ways, with_row


def stability(
    table: Any,
    row: int | None = None,
    *,
    sizes: Sequence[int] | None = None,
    seeds: int | None = None,
    by: Iterable[str] = (),
    short: float | None = None,
    **options: Unpack[PictureOptions],
) -> "TableStudy":
    """Do what ``oddrow explain --stability`` does: `stability_study` on a table's columns.

    Parameters
    ----------
    table : path, frame, 2-D array or list of dicts
    row : int, optional
        A row to explain, counted from 1, in place of the ``top`` ones.
    sizes, seeds, by, short
        As ``sizes``, ``seeds``, ``methods`` and ``short`` of `stability_study`.
    **options
        Those of `Detector` for a forest, and ``plots``, a folder for the pictures.

    Returns
    -------
    TableStudy
        Its ``to_dict()`` is what ``--json`` prints.
    """
    ways, given = forest_ways(by, short, options.get("method")), checked(options, PictureOptions)
    outputs, n_jobs, top = taken(given, Pictures), given.pop("n_jobs", None), given.pop("top", None)
    check_outputs([], outputs)
    for name in taken(given, CutChoice):
        raise OddrowError(f"--{name} does not go with --stability")
    method = "forest" if given.get("method", "auto") == "auto" else given["method"]
    if "trees" not in METHODS[method].defaults:
        raise OddrowError(f"--stability studies forests, not {method}; use --method forest, robust or extended")
    if "trees" in given:
        raise OddrowError("--stability compares several numbers of trees; give them as --sizes, not --trees")
    asked = FitOptions.of(given | {"method": method})
    design = {"sizes": sizes, "seeds": seeds, "top": top, "methods": ways or None, "rows": row and [row - 1]}
    with limit_threads(n_jobs):
        scan = fit_and_scan(with_row(loaded(table, asked.reading), row), asked)
        detector, settings = scan.detector, dict[str, Any](scan.detector.settings)
        study = stability_study(
            forest_of(detector).features(Readable.of(scan.values).values),
            short=short,
            max_samples=settings["sample_size"],
            split="unbalanced" if method == "robust" else "uniform",
            extension_level=settings.get("extension_level", 0),
            random_state=detector.seed,
            **dict[str, Any]((name, value) for name, value in design.items() if value is not None),
        )
    found = TableStudy(scan, replace(study, importances=by_input_column(detector, study.importances)))
    if "plots" in outputs:
        write_plots(found.pictures(), outputs)
    return found


@dataclass(frozen=True, eq=False)
class TableStudy:
    scan: Scan
    study: Stability  # with importances by input column

    def to_dict(self) -> dict[str, Any]:
        study = self.study

        def settling(agreement: np.ndarray) -> dict[str, Any]:
            return {"agreement": agreement, "settles_at": study.settles_at(agreement)}

        def explanation(method: int, row: int) -> dict[str, Any]:
            return {
                **settling(study.agreement[method, :, row]),
                "top_column_agreement": study.top_column_agreement[method, :, row],
                "concentration": study.concentration[method, :, row],
                "top_column": self.top_column(method, row),
            }

        return {
            "file": self.scan.table.name,
            "method": self.scan.detector.method,
            "sizes": study.sizes,
            "seeds": study.rankings.shape[1],
            "top": study.rankings.shape[2],
            "top_row": settling(study.top_row_agreement),
            "top_rows": settling(study.ranking_agreement),
            "explained": [
                {"row": number + 1, **{name: explanation(method, row) for method, name in enumerate(study.methods)}}
                for row, number in enumerate(study.rows)
            ],
        }

    def pictures(self) -> dict[str, Any]:
        from oddrow import plot

        study, names, row = self.study, self.scan.detector.schema.names, self.study.rows[0] + 1
        pictures = {
            f"stability-{method}": plot.stability(
                importances[:, :, 0], study.sizes, names, title=f"Row {row}, explained by {method}"
            )
            for method, importances in zip(study.methods, study.importances, strict=True)
        }
        subject = f"the top {len(study.rows)} rows" if len(study.rows) > 1 else f"row {row}"
        title = f"Correlation of importances between seeds, for {subject}"
        return pictures | {
            "agreement": plot.agreement(study.agreement.mean(axis=2), study.methods, study.sizes, title=title)
        }

    def top_column(self, method: int, row: int) -> str | None:
        """The column that the largest forests together blame most."""
        pooled = self.study.importances[method, -1, :, row].mean(axis=0)
        return self.scan.detector.schema.names[pooled.argmax()] if pooled.max() > 0 else None
