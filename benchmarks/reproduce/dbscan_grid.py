"""DBSCAN on the credit card data, with eps and min_samples from 1 to 50 in steps of 5."""

import numpy as np
from matplotlib.figure import Figure

import oddrow
from benchmarks import datasets
from benchmarks.reproduce.data import Data
from benchmarks.reproduce.markdown import Picture, Section, table
from oddrow.density.sweep import Sweep
from oddrow.evaluation.metrics import confusion
from oddrow.text.formats import percent

_GRID = range(1, 51, 5)


def section(data: Data) -> Section:
    title = data.title("creditcard")
    X, y = data.draw("creditcard", None, np.random.default_rng(0), natural=True)
    raw, scaled = (oddrow.dbscan_sweep(rows, _GRID, _GRID) for rows in (X, datasets.standardised(X)))
    lines = []
    for columns, sweep in ("as they come", raw), ("standardised", scaled):
        lines += [
            _line(columns, "best F1 on the grid, by the labels", sweep, _best_setting(sweep, y), y),
            _line("", "our suggestion, without labels", sweep, sweep.suggestion, y),
        ]
    has_noise = [np.count_nonzero(sweep.noise_counts) for sweep in (raw, scaled)]
    has_mostly_noise = [np.count_nonzero(sweep.noise_counts > len(y) / 2) for sweep in (raw, scaled)]
    thinner = """A subset's rows lie farther apart than the full file's, so more of them are noise at the same setting:
        unlike the forests' figures, these do not estimate the full file's."""
    return Section(
        "DBSCAN over a grid",
        [
            f"""eps and min_samples each run from 1 to 50 in steps of 5, and noise is the flag. The data ({title},
            at the natural rate) has {len(y):,} rows, {y.sum():,} of them frauds. We found no published figures for this
            grid. {thinner * data.is_subset}""",
            Picture(
                "dbscan", f"Noise rows and the frauds among them at each setting, {title}", _draw(scaled, y, title)
            ),
            f"""Of the {len(_GRID) ** 2} settings, {has_mostly_noise[0]} flag most of the rows and
            {len(_GRID) ** 2 - has_noise[0]} flag none when the columns are left as they come. On standardised columns,
            which the pictures show with the best F1 outlined,
            {has_mostly_noise[1]} flag most and {len(_GRID) ** 2 - has_noise[1]} flag none.
            min_samples counts the row itself, so at 1 no row is noise.""",
            table(
                [
                    f"columns, {title}",
                    *("setting", "eps", "min_samples", "flagged", "precision", "recall", "F1"),
                    f"accuracy (flagging nothing: {1 - y.mean():.2%})",
                ],
                lines,
            ),
        ],
    )


def _best_setting(sweep: Sweep, y: np.ndarray) -> tuple[float, int]:
    f1 = sweep.evaluate(y).f1
    row, column = np.unravel_index(f1.argmax(), f1.shape)
    return float(sweep.eps[row]), int(sweep.min_samples[column])


def _line(columns: str, chosen: str, sweep: Sweep, setting: tuple[float, int], y: np.ndarray) -> list[str]:
    counts = confusion(y, sweep.noise(*setting))
    rates = [percent(counts.precision), percent(counts.recall), f"{counts.f1:.3f}", f"{counts.accuracy:.2%}"]
    return [columns, chosen, *(f"{value:,g}" for value in setting), f"{counts.flagged:,}", *rates]


def _draw(sweep: Sweep, y: np.ndarray, title: str) -> Figure:
    figure = Figure((7.6, 7.6), layout="constrained")
    caught = np.rint(sweep.evaluate(y).recall * y.sum()).astype(int)
    maps = {
        f"Noise rows of {len(y):,} ({title}, standardised)": sweep.noise_counts,
        f"Frauds among them, of {y.sum():,}": caught,
    }
    for (heading, counts), ax in zip(maps.items(), figure.subplots(2), strict=True):
        oddrow.plot.sweep(counts, _GRID, _GRID, title=heading, mark=_best_setting(sweep, y), ax=ax)
    return figure
