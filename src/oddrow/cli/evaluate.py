"""``oddrow evaluate``: the methods side by side on labelled rows."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from oddrow.cli.options import ColumnOptions, CutOptions, File, Json, MethodOptions, fit_options, option
from oddrow.cli.outputs import check_outputs
from oddrow.cli.pictures import PlotFormat, Plots, Projection, write_plots
from oddrow.cli.printing import note_roles
from oddrow.cli.terminal import command_line, note, print_json, print_table, say
from oddrow.errors import OddrowError

if TYPE_CHECKING:
    from oddrow.detector.options import FitOptions


@dataclass(frozen=True)
class Contenders(MethodOptions):
    method: Annotated[
        list[str] | None, option("NAME", "auto, forest, robust, extended, lof or dbscan. Repeatable. Default: all.")
    ] = None  # type: ignore[assignment]


def evaluate(
    file: File,
    *,
    shuffles: Annotated[int | None, option("N", "Run N times, each on a fresh permutation of the rows.")] = None,
    rows: Annotated[int | None, option("N", "Give each run N random rows.")] = None,
    noise: Annotated[int, option("N", "Add N columns of random numbers.")] = 0,
    report: Annotated[Path | None, option("FILE", "Write the first method's report, with this comparison.")] = None,
    plots: Plots = None,
    plot_format: PlotFormat = "png",
    projection: Projection = "pca",
    as_json: Json = False,
    cut: CutOptions,
    columns: ColumnOptions,
    model: Contenders,
) -> None:
    """Compare the methods on a table with a --label column.

    No method sees the labels. Each flags by its own default rule, unless --top, --rate, --tpr or --threshold gives one.
    """
    from oddrow.pipeline.comparison import Design, compare
    from oddrow.pipeline.fit import fit_prepared, prepare
    from oddrow.report.comparison_tables import OUTLOOK, comparison_tables, conditions
    from oddrow.tables.read.opening import read_table

    if columns.label is None:
        raise OddrowError("evaluate needs known anomalies; name their column with --label")
    contenders, design = _options_by_method(columns, model, cut), Design(shuffles, rows, noise, model.seed)
    table = read_table(file, columns.reading)
    check_outputs(table.paths, [report])
    training = prepare(table, contenders[0])
    note_roles(training)
    comparison = compare(training, contenders, design)
    if report:
        from oddrow.report.findings import Findings
        from oddrow.report.page import write_report

        findings = Findings(table.name, projection, cut.tpr)
        findings.add(fit_prepared(training, contenders[0]))
        write_report(findings, report, command_line(), comparison)
        note(f"Wrote the report to {report}")
    if plots:
        from oddrow.report.scan_plots import comparison_plots

        write_plots(comparison_plots(comparison), plots, plot_format)
    if as_json:
        print_json({"file": table.name, **comparison.to_dict()})
        return
    say(conditions(comparison))
    for title, header, lines in comparison_tables(comparison):
        say()
        say(title)
        print_table(header, lines, right=range(1, len(header) - (header[-1] == OUTLOOK)))


def _options_by_method(columns: ColumnOptions, model: Contenders, cut: CutOptions) -> "list[FitOptions]":
    """Each method gets the settings that it takes. One that none of them takes is left in, to be refused."""
    from oddrow.methods.registry import METHODS

    names = list(dict.fromkeys(model.method or METHODS))
    if cut.threshold is not None and len(names) > 1:
        raise OddrowError("each method scores on its own scale, so --threshold needs exactly one --method")
    takes = {name: set(METHODS[name].defaults if name in METHODS else ()) for name in names}
    taken = set().union(*takes.values())
    chosen = [{"method": name, **dict.fromkeys(taken - takes[name])} for name in names]
    return [fit_options(columns, replace(model, **changes), cut) for changes in chosen]  # type: ignore[arg-type]
