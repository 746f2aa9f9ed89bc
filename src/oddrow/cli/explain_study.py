"""The stability study of a scanned table: as text, as JSON and as pictures."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from oddrow.cli.explain_row import by_input_column
from oddrow.cli.terminal import print_table, say
from oddrow.detector.result import Scan
from oddrow.forest.stability import SETTLED, Stability, stability_study
from oddrow.methods.classic.models import ForestModel
from oddrow.methods.registry import METHODS
from oddrow.text.escaping import printable


@dataclass(frozen=True, eq=False)
class StudyView:
    scan: Scan
    study: Stability  # with importances by input column
    is_ranked: bool  # whether the rows explained are the top ones

    @classmethod
    def of(cls, scan: Scan, row: int | None, **options: Any) -> Self:
        """Study forests like the scan's, on the same features."""
        detector, settings = scan.detector, dict[str, Any](scan.detector.settings)
        assert isinstance(detector.model, ForestModel)
        study = stability_study(
            detector.model.features(scan.values),
            rows=None if row is None else [row],
            max_samples=settings["sample_size"],
            split="unbalanced" if detector.method == "robust" else "uniform",
            extension_level=settings.get("extension_level", 0),
            random_state=detector.seed,
            **options,
        )
        return cls(scan, replace(study, importances=by_input_column(detector, study.importances)), row is None)

    def to_dict(self) -> dict[str, Any]:
        study = self.study

        def settling(agreement: np.ndarray) -> dict[str, Any]:
            return {"agreement": agreement, "settles_at": study.settles_at(agreement)}

        def explanation(method: int, row: int) -> dict[str, Any]:
            return {
                **settling(study.agreement[method, :, row]),
                "top_column_agreement": study.top_column_agreement[method, :, row],
                "concentration": study.concentration[method, :, row],
                "top_column": self._top_column(method, row),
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

    def print(self) -> None:
        study, (_, n_seeds, top) = self.study, self.study.rankings.shape
        say(f"{self.scan.table.name}: {METHODS[self.scan.detector.method].title}, {n_seeds} seeds at each size.")
        say(
            f"Agreement is a mean over pairs of seeds. It settles at the size from which it stays at {SETTLED} or more."
        )
        rankings = ("same first row", study.top_row_agreement), (f"same top {top} rows", study.ranking_agreement)
        self._print_grid(["Ranking", "trees:"], [self._line(name, "", values) for name, values in rankings])
        self._print_rows(f"Row {study.rows[0] + 1}{', the top outlier' if self.is_ranked else ''}", slice(1))
        if len(study.rows) > 1:
            self._print_rows(f"Ranks 2 to {len(study.rows)}, mean" if len(study.rows) > 2 else "Rank 2", slice(1, None))
            say()
            lines = []
            for row, number in enumerate(study.rows):
                sizes = [self._settling(by_size) for by_size in study.agreement[:, :, row]]
                lines.append([str(row + 1), str(number + 1), *sizes, printable(self._top_column(0, row) or "", 40)])
            say("Trees that each row's importances need to settle:")
            print_table(["rank", "row", *study.methods, "top column"], lines, right=range(len(study.methods) + 2))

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

    def _top_column(self, method: int, row: int) -> str | None:
        """The column that the largest forests together blame most."""
        pooled = self.study.importances[method, -1, :, row].mean(axis=0)
        return self.scan.detector.schema.names[pooled.argmax()] if pooled.max() > 0 else None

    def _print_rows(self, title: str, rows: slice) -> None:
        study, lines = self.study, []
        for name, values in (
            ("correlation of importances", study.agreement),
            ("same top column", study.top_column_agreement),
            ("top column's share of blame", study.concentration),
        ):
            for index, by_size in enumerate(values[:, :, rows].mean(axis=2)):
                lines.append(
                    self._line("" if index else name, study.methods[index], by_size, values is not study.concentration)
                )
        self._print_grid([title, "trees:"], lines)

    def _line(self, name: str, method: str, by_size: np.ndarray, settles: bool = True) -> list[str]:
        return [name, method, *(f"{value:z.2f}" for value in by_size), self._settling(by_size) if settles else ""]

    def _settling(self, by_size: np.ndarray) -> str:
        size = self.study.settles_at(by_size)
        return f"{size:,}" if size else f"over {self.study.sizes[-1]:,}"

    def _print_grid(self, titles: list[str], lines: list[list[str]]) -> None:
        header = [*titles, *(f"{size:,}" for size in self.study.sizes), "settles at"]
        say()
        print_table(header, lines, right=range(len(titles), len(header)))
