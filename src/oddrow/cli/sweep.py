"""``oddrow sweep``: DBSCAN at every setting of a grid."""

from typing import TYPE_CHECKING, Annotated, Any

from oddrow.cli.options import ColumnOptions, File, Json, MethodOptions, Metric, Scale, fit_options, number_list, option
from oddrow.cli.pictures import PlotFormat, Plots, write_plots
from oddrow.cli.printing import column_roles, note_roles
from oddrow.cli.terminal import print_json, print_table, say

if TYPE_CHECKING:
    from oddrow.density.sweep import GridMetrics, Sweep

_RATES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "accuracy": "Accuracy"}


def sweep(
    file: File,
    *,
    eps: Annotated[
        list[str] | None,
        option("LIST", "Radii in scaled units, as 0.5,1,2 or FROM:TO:STEP, such as 1:50:5. Default: from the data."),
    ] = None,
    min_samples: Annotated[
        list[str] | None, option("LIST", "Rows within eps, itself included, that make a row core. Default: 1:50:5.")
    ] = None,
    metric: Metric = None,
    scale: Scale = None,
    plots: Plots = None,
    plot_format: PlotFormat = "png",
    as_json: Json = False,
    columns: ColumnOptions,
) -> None:
    """Try DBSCAN at a grid of settings, and suggest one.

    It counts each setting's core, border and noise rows. --label adds precision, recall, F1 and accuracy.
    """
    import numpy as np

    from oddrow.density.sweep import dbscan_sweep
    from oddrow.methods.classic.fit import scaled_features
    from oddrow.pipeline.fit import prepare
    from oddrow.tables.read.opening import read_table

    radii, sizes = number_list("--eps", eps, float), number_list("--min-samples", min_samples, int)
    options = fit_options(columns, MethodOptions("dbscan", metric=metric, scale=scale))
    settings = {name: options.method_settings[name] for name in ("metric", "scale")}
    training = prepare(read_table(file, columns.reading, keep_text=False), options)
    note_roles(training)
    *_, features = scaled_features(training.layout, training.values, settings["scale"])
    result, known = dbscan_sweep(features, radii, sizes, metric=settings["metric"]), training.known
    rates = None if known is None else result.evaluate(np.where(known < 0, np.nan, known))
    if plots:
        write_plots(_pictures(result, rates), plots, plot_format)
    if as_json:
        described = column_roles(training.layout.schema)
        print_json({"rows": len(features), **settings, "columns": described, **_as_dict(result, rates)})
    else:
        _print(result, rates, f"{len(features):,} rows, {settings['metric']} distance, scale {settings['scale']}")


def _suggestion(result: "Sweep") -> dict[str, Any]:
    eps, min_samples = result.suggestion
    return {"eps": eps, "min_samples": min_samples, "noise": int(result.noise(eps, min_samples).sum())}


def _as_dict(result: "Sweep", rates: "GridMetrics | None") -> dict[str, Any]:
    names = "eps", "min_samples", "core_counts", "border_counts", "noise_counts"
    grids = {name: getattr(result, name) for name in names}
    return {**grids, **(rates._asdict() if rates else {}), "suggestion": _suggestion(result)}


def _print(result: "Sweep", rates: "GridMetrics | None", heading: str) -> None:
    def print_grid(title: str, values: Any, form: str) -> None:
        header = ["eps", *map(str, result.min_samples)]
        rows = [[f"{eps:.10g}", *(format(v, form) for v in row)] for eps, row in zip(result.eps, values, strict=True)]
        say()
        say(f"{title}, by eps (down) and min_samples (across)")
        print_table(header, rows, right=range(len(header)))

    say(heading)
    for kind in "core", "border", "noise":
        print_grid(f"{kind.title()} rows", getattr(result, f"{kind}_counts"), ",")
    if rates:
        for name, title in _RATES.items():
            print_grid(title, getattr(rates, name), ".3f")
        say(f"Flagging nothing has an accuracy of {rates.accuracy_flagging_nothing:.3f}.")
        row, column = divmod(int(rates.f1.argmax()), len(result.min_samples))
        best = _flags(result.eps[row], result.min_samples[column])
        say()
        say(f"Best F1 on these labels: {best} ({rates.f1.max():.3f}; expect less on new rows)")
    else:
        say()
    eps, min_samples, noise = _suggestion(result).values()
    say(f"Suggested without labels: {_flags(eps, min_samples)} (noise rows: {noise:,})")


def _flags(eps: float, min_samples: int) -> str:
    return f"--eps {eps:.10g} --min-samples {min_samples}"


def _pictures(result: "Sweep", rates: "GridMetrics | None") -> dict[str, Any]:
    from oddrow import plot

    (eps, min_samples), grid = result.suggestion, (result.eps.tolist(), result.min_samples.tolist())
    pictures = {"sweep": plot.sweep(result.noise_counts, *grid, mark=result.suggestion)}
    if rates:
        pictures["sweep-f1"] = plot.sweep(rates.f1, *grid, title="F1", mark=result.suggestion)
    if min_samples <= len(result.locations):
        pictures["k-distances"] = plot.k_distances(result.k_distances(min_samples), min_samples=min_samples, eps=eps)
    return pictures
