"""``oddrow explain``: one row in depth, or the stability study."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from oddrow.cli.options import (
    ColumnOptions,
    CutOptions,
    File,
    FileOptions,
    Json,
    MethodOptions,
    fit_options,
    number_list,
    option,
)
from oddrow.cli.pictures import PlotFormat, Plots, write_plots
from oddrow.cli.terminal import note, print_json
from oddrow.errors import OddrowError

if TYPE_CHECKING:
    from oddrow.detector.options import FitOptions
    from oddrow.detector.result import Scan
    from oddrow.pipeline.fit import Training
    from oddrow.tables.table import Table

_FORESTS = ("forest", "robust", "extended")
_SHOWN_COLUMNS, _SHOWN_PATHS = 12, 3


@dataclass(frozen=True)
class ForestOptions:
    by: Annotated[
        list[str] | None,
        option("NAME", "Forests: explain by expected (default), path, count, weighted or surrogate. Repeatable."),
    ] = None
    short: Annotated[
        float | None, option("L", "count, weighted: the longest path that is short. Default: 6 for samples of 256.")
    ] = None


@dataclass(frozen=True)
class TreeOptions:
    paths: Annotated[int | None, option("N", "Forests: print the row's N shortest paths. Default: 3.")] = None
    tree: Annotated[int | None, option("N", "Forests: print tree N whole. Trees count from 0.")] = None


@dataclass(frozen=True)
class StudyOptions:
    sizes: Annotated[
        list[str] | None, option("N,N", "--stability: the numbers of trees. Default: 50,100,500,1000.")
    ] = None
    seeds: Annotated[int | None, option("N", "--stability: forests of each size. Default: 20.")] = None


@dataclass(frozen=True)
class SavedOptions:
    model: Annotated[Path | None, option("MODEL", "Explain with a saved model instead of fitting to FILE.")] = None
    history: Annotated[str | None, option("FILE", "--model: each entity's earlier rows, as for `score`.")] = None


def explain(
    file: File,
    *,
    row: Annotated[
        int | None, option("N", "The row to explain: 1 is the first under the header. Default: the highest score.")
    ] = None,
    stability: Annotated[
        bool, Option("--stability", help="Study how many trees the top rows and their explanations need to settle.")
    ] = False,
    show: Annotated[int, option("N", "With one row, print the N columns most to blame. Default: 12.")] = _SHOWN_COLUMNS,
    forest: ForestOptions,
    text: TreeOptions,
    study: StudyOptions,
    saved: SavedOptions,
    plots: Plots = None,
    plot_format: PlotFormat = "png",
    as_json: Json = False,
    cut: CutOptions,
    columns: ColumnOptions,
    method: MethodOptions,
) -> None:
    """Say why a row scores as it does, or study a forest's stability.

    Rows are numbered as `oddrow scan` prints them: from 1, without the header and wholly empty lines. Give the options
    that you gave to `scan`. With --stability, --top N is how far down the ranking to go (default: 20).
    """
    from oddrow.forest.explain import METHODS, check_method
    from oddrow.pipeline.streaming import prepare_source
    from oddrow.tables.read.opening import open_source

    if method.method in METHODS:
        raise OddrowError(f"{method.method} is a way to explain a forest; use --method forest --by {method.method}")
    for name in forest.by or METHODS[:1]:
        check_method(name, forest.short)
    for flag, count in (("--show", show), ("--paths", text.paths or 0)):
        if count < 0:
            raise OddrowError(f"{flag} must be 0 or more, not {count}")
    if stability:
        _refuse("does not go with --stability", text, saved, replace(cut, top=None))
        settings = _study_settings(study, method, cut.top)
        method = replace(method, method="forest") if method.method == "auto" else method
    else:
        _refuse("needs --stability", study)
    if saved.model:
        _refuse("is settled by the saved model", method, columns, but=FileOptions)
    else:
        _refuse("needs --model", saved)
        options = fit_options(columns, method, cut)
        _check_forest_options(method.method, forest, text)
    source = open_source(file, columns.reading)
    training = None if saved.model else prepare_source(source, options, keep_text=True)
    table = training.table if training and training.table.is_whole else source.read(keep_text=True)
    if row is not None and not 1 <= row <= table.n_rows:
        raise OddrowError(
            f"there is no row {row} in {table.name}: rows count from 1, the first under the header, to {table.n_rows}"
        )
    if training:
        scan = _scan_with_fitted(table, training, options)
    else:
        scan = _scan_with_saved(table, saved, columns, cut)
        _check_forest_options(scan.detector.method, forest, text)
    index, by = None if row is None else row - 1, tuple(dict.fromkeys(forest.by or ()))
    result: Any
    if stability:
        from oddrow.cli.explain_study import StudyView

        result = StudyView.of(scan, index, short=forest.short, **settings, **({"methods": by} if by else {}))
    else:
        from oddrow.cli.explain_row import RowView

        n_paths = _SHOWN_PATHS if text.paths is None else text.paths
        index = int(scan.ranked(1)[0]) if index is None else index
        result = RowView(scan, index, by, forest.short, show, n_paths, text.tree)
    if plots:
        write_plots(result.pictures(), plots, plot_format)
    if as_json:
        print_json(result.to_dict())
    else:
        result.print()
        if stability and not plots:
            note("To draw the results matrix, add: --plots FOLDER")


def _refuse(why: str, *groups: Any, but: Any = None) -> None:
    """Name the first option of these groups that was given, rather than ignore it."""
    allowed = {field.name for field in fields(but)} if but else ()
    for group in groups:
        for field in fields(group):
            if field.name not in allowed and getattr(group, field.name) not in (field.default, []):
                raise OddrowError(f"--{field.name.replace('_', '-')} {why}")


def _check_forest_options(method: str, *groups: Any) -> None:
    if method not in _FORESTS:
        _refuse(f"is for forests, not {method}; leave it out, or use --method forest, robust or extended", *groups)


def _study_settings(study: StudyOptions, method: MethodOptions, top: int | None) -> dict[str, Any]:
    if method.method not in ("auto", *_FORESTS):
        raise OddrowError(f"--stability studies forests, not {method.method}; use --method forest, robust or extended")
    if method.trees is not None:
        raise OddrowError("--stability compares several numbers of trees; give them as --sizes, not --trees")
    given = {"sizes": number_list("--sizes", study.sizes, int), "seeds": study.seeds, "top": top}
    return {name: value for name, value in given.items() if value is not None}


def _scan_with_fitted(table: "Table", training: "Training", options: "FitOptions") -> "Scan":
    """Scan the table with the model that ``oddrow scan`` fits, which for a large file is fitted to a sample."""
    from oddrow.detector.threshold import CutRequest
    from oddrow.pipeline.fit import fit_prepared, scan_table

    if training.table.is_whole:
        return fit_prepared(training, options)
    detector = fit_prepared(training, replace(options, cut=CutRequest())).detector
    return scan_table(detector, table, cut=options.cut)


def _scan_with_saved(table: "Table", saved: SavedOptions, columns: FileOptions, cut: CutOptions) -> "Scan":
    from oddrow.detector.storage.model_file import load_model
    from oddrow.pipeline.fit import scan_table
    from oddrow.tables.read.opening import read_table

    assert saved.model
    history = None if saved.history is None else read_table(saved.history, columns.reading)
    return scan_table(load_model(saved.model), table, history, cut.request)
