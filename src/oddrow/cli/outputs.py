"""What ``scan`` and ``score`` do with a result: the files that they write, and what they print."""

import collections
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from oddrow.cli.options import Json, option
from oddrow.cli.pictures import PlotFormat, Plots, Projection, write_plots
from oddrow.cli.printing import headline, print_scan, scan_as_json
from oddrow.cli.terminal import command_line, note, print_json
from oddrow.errors import OddrowError

if TYPE_CHECKING:
    from oddrow.detector.result import Scan
    from oddrow.detector.threshold import CutRequest
    from oddrow.report.findings import Findings
    from oddrow.tables.read.source import Source

_SHOWN, _MOST_SHOWN_UNASKED = 10, 100
_STANDARD_STREAM = "-"


@dataclass(frozen=True)
class OutputOptions:
    out: Annotated[
        str | None, option("FILE", "Write every row with its score, flag and reason: .csv, .parquet, .xlsx, or -.")
    ] = None
    report: Annotated[Path | None, option("FILE", "Write a report as one HTML file.")] = None
    plots: Plots = None
    plot_format: PlotFormat = "png"
    projection: Projection = "pca"
    show: Annotated[int | None, option("N", "Print the N highest scores. Default: 10, or --top up to 100.")] = None
    as_json: Json = False

    def check(self, inputs: Sequence[str | Path | None], model: Path | None = None) -> None:
        """Refuse now whatever could not be written at the end."""
        from oddrow.tables.write.output import TABLE_ENDINGS, check_table_output

        if self.show is not None and self.show < 0:
            raise OddrowError(f"--show must be 0 or more, not {self.show}")
        if self.out == _STANDARD_STREAM and self.as_json:
            raise OddrowError("--out - and --json both write to standard output; give --out a file")
        if self.out is not None:
            check_table_output(self.out)
        check_outputs(inputs, [self.out, self.report, model])
        for flag, path in ("--report", self.report), ("--save", model):
            if path and path.name.lower().endswith(TABLE_ENDINGS):
                raise OddrowError(f"{path} is named like a table, which {flag} does not write; for the rows, use --out")

    def check_sources(self, *sources: "Source | None", model: Path | None = None) -> None:
        """Refuse what shows only once the inputs are open: one file of a folder as an output, or too many rows."""
        from oddrow.tables.write.output import check_table_output

        check_outputs([path for source in sources if source for path in source.paths], [self.out, self.report, model])
        if sources[0] and self.out is not None and self.out.lower().endswith(".xlsx"):
            check_table_output(self.out, n_rows=sum(frame.height for frame in sources[0].frames()))

    def deliver(self, source: "Source", scans: Iterable["Scan"], cut: "CutRequest", model: Path | None = None) -> None:
        """Write the files, then print: a reader who stops early, as ``head`` does, still gets the files.

        ``scans`` are the batches of the source in order, each used once and let go. A loaded table is one batch.
        """
        from oddrow.pipeline.summary import Summary
        from oddrow.tables.write.output import write_batches

        shown = min(cut.top or _SHOWN, _MOST_SHOWN_UNASKED) if self.show is None else self.show
        findings = None
        if self.report or self.plots:
            from oddrow.report.findings import Findings

            findings = Findings(source.name, self.projection, cut.tpr, shown)
        summary = findings or Summary(shown)

        def gathered(scan: "Scan") -> "Scan":
            summary.add(scan)
            return scan

        if self.out is None:
            collections.deque(map(gathered, scans), maxlen=0)
        else:
            write_batches(self.out, ((scan.table, scan.added_columns()) for scan in map(gathered, scans)), source.paths)
        if model:
            from oddrow.detector.storage.model_file import save_model

            save_model(summary.detector, model, source.paths)
        if findings:
            self._draw(findings)
        for sentence in summary.drift():
            note(f"Warning: {sentence}.")
        if self.out == _STANDARD_STREAM:
            note(headline(summary))
        elif self.as_json:
            print_json(scan_as_json(summary, cut.tpr))
        else:
            print_scan(summary, cut.tpr)
        for what, path in ("every row, scored,", self.out), ("the report", self.report), ("the model", model):
            if path not in (None, _STANDARD_STREAM):
                note(f"Wrote {what} to {path}")

    def _draw(self, findings: "Findings") -> None:
        if self.report:
            from oddrow.report.page import write_report

            write_report(findings, self.report, command_line())
        if self.plots:
            from oddrow.report.scan_plots import scan_plots

            write_plots(scan_plots(findings), self.plots, self.plot_format)


def check_outputs(inputs: Iterable[str | Path | None], outputs: Iterable[str | Path | None]) -> None:
    """Refuse an output that is an input, is another output, or has no folder to go in. None and - are skipped."""
    from oddrow.tables.write.atomic import check_output

    read, written = (
        [Path(path) for path in paths if path not in (None, _STANDARD_STREAM)] for paths in (inputs, outputs)
    )
    for path in written:
        if str(path) == _STANDARD_STREAM:
            raise OddrowError("only --out can write to standard output; give a file name in place of -")
        check_output(path, read)
    for first, second in itertools.combinations(written, 2):
        if first.resolve() == second.resolve():
            raise OddrowError(f"{first} is named for two outputs; give each its own file")
