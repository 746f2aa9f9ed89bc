"""Fitting LOF at k = 20, beside scikit-learn, scikit-learn-intelex, faiss and pykdtree on all cores.

faiss and pykdtree search in float32, and a few lines of NumPy turn their neighbours into factors. "agree" is the share
of rows within 0.1% of the peer that agrees best; duplicates and ties lower it, as oddrow treats them differently.
"""

import argparse
import warnings
from functools import partial

import numpy as np

import oddrow
from benchmarks import datasets, harness
from benchmarks import neighbor_races as races

K = 20


def scikit_learn(rows: np.ndarray, algorithm: str, n_jobs: int = -1) -> np.ndarray:
    from sklearn.neighbors import LocalOutlierFactor

    with warnings.catch_warnings(action="ignore"):  # about duplicates
        return -LocalOutlierFactor(K, algorithm=algorithm, n_jobs=n_jobs).fit(rows).negative_outlier_factor_


def intelex(rows: np.ndarray, algorithm: str) -> np.ndarray:
    from sklearnex.neighbors import LocalOutlierFactor

    with warnings.catch_warnings(action="ignore"):
        return -LocalOutlierFactor(K, algorithm=algorithm, n_jobs=-1).fit(np.float32(rows)).negative_outlier_factor_


def faiss(rows: np.ndarray) -> np.ndarray:
    from faiss import knn

    points = np.float32(rows)
    squared, neighbors = knn(points, points, K + 1)
    return factors(np.sqrt(np.maximum(squared, 0)), neighbors)


def pykdtree(rows: np.ndarray) -> np.ndarray:
    from pykdtree.kdtree import KDTree

    points = np.float32(rows)
    return factors(*KDTree(points).query(points, K + 1))


def factors(distances: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """From each row's K + 1 nearest, of which the first is itself."""
    others = neighbors[:, 1:].astype(np.intp)
    density = 1 / (np.maximum(distances[:, 1:], distances[:, -1].copy().take(others)).mean(axis=1) + 1e-10)
    return density.take(others).mean(axis=1) / density


def entrants(rows: np.ndarray) -> list[tuple[str, races.Job]]:
    """The likeliest winner goes first, so that the others can be stopped early."""
    searches = races.algorithms(rows)
    tree, flat = [("pykdtree", pykdtree)] * (rows.shape[1] <= 127), [("faiss", faiss)]
    intel = [("intelex", partial(intelex, algorithm=search)) for search in searches]
    reference = [(races.REFERENCE, partial(scikit_learn, algorithm=search)) for search in searches]
    return (tree + intel + flat if searches[0] == "kd_tree" else intel + flat + tree) + reference


def fit(rows: np.ndarray) -> "oddrow.LocalOutlierFactor":
    return oddrow.LocalOutlierFactor(K).fit(rows)


def large_fits(options: argparse.Namespace) -> None:
    board = races.Scoreboard([races.REFERENCE, "intelex", "faiss", "pykdtree"], "agree")
    for name, rows in races.tables(options):
        seconds, lof = harness.best_time(partial(fit, rows))
        sample, distances = races.sampled_distances(rows)
        np.testing.assert_allclose(lof.kneighbors(rows[sample])[0], distances[:, :K], rtol=1e-12)
        runs = races.race(entrants(rows), rows, options.cap)
        answers = [run.result for run in runs.values() if not run.failure]
        agree = max((np.isclose(lof.anomaly_score(), answer, rtol=1e-3).mean() for answer in answers), default=None)
        has_ties = not np.diff(distances[:, :200]).all()
        assert agree is None or has_ties or agree > 0.9, f"{name}: only {agree:.1%} of the factors agree"
        board.add(name, rows, seconds, runs, "no peer finished" if agree is None else f"{agree:.1%}")
    board.finish()


def small_fit(options: argparse.Namespace) -> None:
    rows = datasets.labelled(options.data, "creditcard")[0] if options.data else datasets.gaussian(500, 30)
    rows = datasets.standardised(np.random.default_rng(0).permutation(np.unique(rows, axis=0))[:500])
    ours, lof = harness.best_time(partial(fit, rows), calls=20)
    settings = [(search, n_jobs) for search in ("brute", "kd_tree") for n_jobs in (1, -1)]
    runs = [harness.best_time(partial(scikit_learn, rows, *setting), 0.4, calls=5) for setting in settings]
    np.testing.assert_allclose(lof.anomaly_score(), runs[0][1], rtol=1e-8)
    theirs = min(seconds for seconds, _ in runs)
    harness.print_header("500 rows", "oddrow", races.REFERENCE, "ratio")
    source = "credit card" if options.data else "synthetic"
    harness.print_row(source, harness.duration(ours), harness.duration(theirs), f"{theirs / ours:.1f}x")


def main() -> None:
    options = races.options(__doc__)
    fit(datasets.gaussian(1000, 2000))  # compiles the kernels, those for wide tables too
    large_fits(options)
    if options.only in "500 rows":
        small_fit(options)


if __name__ == "__main__":
    main()
