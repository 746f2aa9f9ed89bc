"""DBSCAN beside scikit-learn, scikit-learn-intelex and the dbscan package on all cores; the sweep; and a wide eps.

On every set min_samples is 10, and eps is the 90th percentile of the distances above 0 from 2,000 random rows to their
10th nearest row. The dbscan package takes 2 to 20 columns. It is timed, but its labels are not a reference.
"""

import argparse
import itertools
import sys
from functools import partial

import numpy as np

import oddrow
from benchmarks import datasets, harness
from benchmarks import neighbor_races as races
from benchmarks.capped import peak_megabytes

MIN_SAMPLES = 10
_ALONE = f"""
import sys, numpy, oddrow
rows = numpy.random.default_rng(0).normal(size=tuple(map(int, sys.argv[1:])))
assert not oddrow.DBSCAN(100.0, min_samples={MIN_SAMPLES}).fit_predict(rows).any()
"""


def scikit_learn(rows: np.ndarray, eps: float, min_samples: int = MIN_SAMPLES, **settings: object) -> np.ndarray:
    from sklearn.cluster import DBSCAN

    return DBSCAN(eps, min_samples=min_samples, **settings).fit_predict(rows)


def intelex(rows: np.ndarray, eps: float) -> np.ndarray:
    from sklearnex.cluster import DBSCAN

    return DBSCAN(eps, min_samples=MIN_SAMPLES, n_jobs=-1).fit_predict(np.float32(rows))


def dbscan_package(rows: np.ndarray, eps: float) -> np.ndarray:
    from dbscan import DBSCAN

    return DBSCAN(rows, eps, MIN_SAMPLES)[0]


def labels(rows: np.ndarray, eps: float) -> np.ndarray:
    return oddrow.DBSCAN(eps, min_samples=MIN_SAMPLES).fit_predict(rows)


def chosen_eps(rows: np.ndarray) -> float:
    from oddrow.neighbors.index import build_index
    from oddrow.neighbors.nearest_rows import nearest_rows

    sample = rows[np.random.default_rng(0).integers(len(rows), size=2000)]
    distances = nearest_rows(build_index(rows, "euclidean"), MIN_SAMPLES, sample)[0][:, -1]
    return float(f"{np.quantile(distances[distances > 0], 0.9):.3g}")  # rounded, so that it is no pair's distance


def entrants(rows: np.ndarray, eps: float) -> list[tuple[str, races.Job]]:
    """The likeliest winner goes first, so that the others can be stopped early."""
    package = [("dbscan", partial(dbscan_package, eps=eps))] * (2 <= rows.shape[1] <= 20)
    searches = races.algorithms(rows)
    reference = [(races.REFERENCE, partial(scikit_learn, eps=eps, algorithm=name, n_jobs=-1)) for name in searches]
    intel = [("intelex", partial(intelex, eps=eps))]
    return package + reference + intel if searches[0] == "kd_tree" else intel + package + reference


def fits(options: argparse.Namespace) -> None:
    board = races.Scoreboard([races.REFERENCE, "intelex", "dbscan"], "eps", "noise")
    for name, rows in races.tables(options):
        eps = chosen_eps(rows)
        seconds, model = harness.best_time(partial(oddrow.DBSCAN(eps, min_samples=MIN_SAMPLES).fit, rows))
        sample, distances = races.sampled_distances(rows)
        assert np.array_equal(model.kinds_[sample] == "core", distances[:, MIN_SAMPLES - 1] <= eps), name
        runs = races.race(entrants(rows, eps), rows, options.cap)
        assert runs[races.REFERENCE].failure or np.array_equal(model.labels_, runs[races.REFERENCE].result), name
        board.add(name, rows, seconds, runs, eps, f"{(model.labels_ < 0).mean():.1%}")
    board.finish()


def sweep(options: argparse.Namespace) -> None:
    """The default 10 x 10 grid, against all 100 fits at the settings that were fastest for a middle cell."""
    name = "annthyroid" if options.data else "synthetic"
    rows = datasets.labelled(options.data, name)[0] if options.data else datasets.gaussian(7200, 6)
    rows = datasets.standardised(rows[: options.rows])

    def counts() -> tuple:
        result = oddrow.dbscan_sweep(rows)
        return result.eps, result.min_samples, result.noise_counts, result.border_counts

    counts()
    ours, (radii, sizes, noise, _) = harness.best_time(counts)
    settings = [{"algorithm": search, "n_jobs": n_jobs} for search in ("kd_tree", "brute") for n_jobs in (1, -1)]
    best = min(settings, key=lambda one: harness.best_time(partial(scikit_learn, rows, radii[5], **one), 0.3)[0])
    cells = list(itertools.product(radii, sizes))
    theirs, expected = harness.best_time(lambda: [(scikit_learn(rows, *cell, **best) < 0).sum() for cell in cells], 0)
    assert noise.ravel().tolist() == expected
    harness.print_header("sweep", "rows x columns", "cells", "oddrow", f"a loop over {races.REFERENCE}", "ratio")
    times = *map(harness.duration, (ours, theirs)), f"{theirs / ours:,.0f}x"
    harness.print_row(name, "{:,} x {}".format(*rows.shape), len(cells), *times)


def wide_eps(options: argparse.Namespace) -> None:
    harness.print_header("an eps that covers all rows", "time", "peak memory of a process that does only this")
    for n_columns in 2, 8:
        rows = datasets.gaussian(options.rows or 10**6, n_columns)
        seconds, found = harness.best_time(partial(labels, rows, 100.0))
        assert not found.any()
        megabytes = peak_megabytes([sys.executable, "-c", _ALONE, *rows.shape])
        harness.print_row("synthetic, {:,} x {}".format(*rows.shape), harness.duration(seconds), f"{megabytes:.0f} MB")


def main() -> None:
    options = races.options(__doc__)
    labels(datasets.gaussian(100, 2), 0.5)
    fits(options)
    for name, job in {"sweep": sweep, "million rows": wide_eps}.items():
        if options.only in name:
            job(options)


if __name__ == "__main__":
    main()
