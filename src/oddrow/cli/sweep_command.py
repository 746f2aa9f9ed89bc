"""``oddrow sweep``: DBSCAN at every setting of a grid."""

from typing import Annotated, Any

from oddrow.cli.parameters import COLUMNS, File, Json, number_list, option, takes
from oddrow.cli.terminal import print_json, print_table, say
from oddrow.detector.keywords import Pictures, Reading

_RATES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "accuracy": "Accuracy"}


@takes("metric", "scale", Pictures, *COLUMNS, Reading)
def sweep(
    file: File,
    eps: Annotated[
        list[str] | None,
        option("LIST", "Radii in scaled units, as 0.5,1,2 or FROM:TO:STEP, such as 1:50:5. Default: from the data."),
    ] = None,
    min_samples: Annotated[
        list[str] | None, option("LIST", "Rows within eps, itself included, that make a row core. Default: 1:50:5.")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Try DBSCAN at a grid of settings, and suggest one.

    It counts each setting's core, border and noise rows. --label adds precision, recall, F1 and accuracy.
    """
    from oddrow.workflows import sweeping

    radii, sizes = number_list("--eps", eps, float), number_list("--min-samples", min_samples, int)
    (print_json if as_json else _print)(sweeping.sweep(file, radii, sizes, **options).to_dict())


def _print(found: dict[str, Any]) -> None:
    def print_grid(title: str, values: Any, form: str) -> None:
        header = ["eps", *map(str, found["min_samples"])]
        rows = [[f"{eps:.10g}", *(format(v, form) for v in row)] for eps, row in zip(found["eps"], values, strict=True)]
        say()
        say(f"{title}, by eps (down) and min_samples (across)")
        print_table(header, rows, right=range(len(header)))

    say(f"{found['rows']:,} rows, {found['metric']} distance, scale {found['scale']}")
    for kind in "core", "border", "noise":
        print_grid(f"{kind.title()} rows", found[f"{kind}_counts"], ",")
    if (f1 := found.get("f1")) is not None:
        for name, title in _RATES.items():
            print_grid(title, found[name], ".3f")
        say(f"Flagging nothing has an accuracy of {found['accuracy_flagging_nothing']:.3f}.")
        row, column = divmod(int(f1.argmax()), len(found["min_samples"]))
        best = _flags(found["eps"][row], found["min_samples"][column])
        say()
        say(f"Best F1 on these labels: {best} ({f1.max():.3f}; expect less on new rows)")
    else:
        say()
    eps, min_samples, noise = found["suggestion"].values()
    say(f"Suggested without labels: {_flags(eps, min_samples)} (noise rows: {noise:,})")


def _flags(eps: float, min_samples: int) -> str:
    return f"--eps {eps:.10g} --min-samples {min_samples}"
