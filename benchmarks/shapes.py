"""LOF, DBSCAN and the Detector on awkward synthetic tables: tiny, wide, repetitive, oddly laid out, or mostly text.

Each job is raced against every peer that can do it, and the fastest is shown. "agree" is the correlation with its
answer. Scans rank by another method than the peer, and LOF treats duplicates differently, so those agree only roughly.
The forest's estimator has such tables in ``benchmarks.forest``.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import oddrow
from benchmarks import auto, datasets, dbscan, harness, lof
from benchmarks import neighbor_races as races

Entrants = list[tuple[str, races.Job]]

NUMBERS: dict[str, Callable[[], Any]] = {
    "100 x 5": lambda: datasets.correlated(100, 5),
    "3,000 x 12": lambda: datasets.correlated(3000, 12),
    "30,000 x 40, float32 in Fortran order": lambda: np.asfortranarray(datasets.correlated(30_000, 40), np.float32),
    "100,000 x 6, pandas": lambda: pd.DataFrame(datasets.correlated(100_000, 6)).add_prefix("x"),
    "100,000 x 8, mostly duplicates": lambda: np.trunc(datasets.correlated(100_000, 8) * 0.6),
    "10,000 x 500": lambda: datasets.correlated(10_000, 500),
    "2,000 x 2,000": lambda: datasets.correlated(2000, 2000),
}


def _on_array(job: races.Job, table: Any) -> Any:
    return job(np.ascontiguousarray(table))


def _for_any_table(entrants: Entrants) -> Entrants:
    return [(name, partial(_on_array, job)) for name, job in entrants]


def _manhattan(table: Any, search: str | None = None) -> np.ndarray:
    from sklearn.neighbors import LocalOutlierFactor

    model = LocalOutlierFactor(algorithm=search, n_jobs=-1) if search else oddrow.LocalOutlierFactor()
    with warnings.catch_warnings(action="ignore"):  # about duplicates
        return -model.set_params(metric="manhattan").fit(table).negative_outlier_factor_


def _glued(table: Any) -> np.ndarray:
    """What users write today: text becomes codes, and scikit-learn's forest ranks the rows."""
    if isinstance(table, pd.DataFrame):
        table = table.assign(**{name: table[name].factorize()[0] for name in table.select_dtypes(exclude="number")})
    return auto.scikit_learn(table)


def _scan(table: Any, method: str) -> np.ndarray:
    return np.asarray(oddrow.scan(table, method=method)["anomaly_score"])


def jobs(table: Any, is_text: bool) -> Iterator[tuple[str, races.Job, Entrants]]:
    for method in ("auto", "forest"):
        yield f"scan, {method}", partial(_scan, method=method), [("scikit-learn's forest", _glued)]
    if is_text:
        return
    rows = np.ascontiguousarray(table, np.float64)
    yield "LOF", lambda table: lof.fit(table).anomaly_score(), _for_any_table(lof.entrants(rows))
    searches = races.algorithms(rows)
    yield "LOF, Manhattan", _manhattan, [(races.REFERENCE, partial(_manhattan, search=search)) for search in searches]
    eps = dbscan.chosen_eps(rows)
    yield "DBSCAN", partial(dbscan.labels, eps=eps), _for_any_table(dbscan.entrants(rows, eps))


def _agreement(job: str, ours: np.ndarray, theirs: np.ndarray) -> float:
    if job == "DBSCAN":  # peers number the clusters differently
        ours, theirs = ours < 0, theirs < 0
    return 1.0 if np.array_equal(ours, theirs) else float(np.corrcoef(ours, theirs)[0, 1])


def main() -> None:
    options = races.options(__doc__)
    texts = {"200,000 x 12, mostly text, pandas": lambda: datasets.mostly_text(200_000).to_pandas()}
    harness.print_header("table", "job", "agree", "oddrow", "the fastest peer", "ratio")
    for name, make in (NUMBERS | texts).items():
        table = make()
        for job, ours, entrants in jobs(table, name in texts):
            if options.only not in f"{name}: {job}":
                continue
            ours(table)  # loads the kernels
            seconds, answer = harness.best_time(partial(ours, table), 0.5)
            runs = races.race(entrants, table, options.cap)
            best = races.fastest(list(runs.values()))
            peer = next(peer for peer, run in runs.items() if run is best)
            agree = None if best.failure else _agreement(job, answer, best.result)
            if agree is not None and not ("LOF" in job and "duplicates" in name):
                assert agree > (0.1 if job.startswith("scan") else 0.95), f"{name}, {job}: {peer} agrees by {agree:.2f}"
            ratio = races.ratio(best.seconds / seconds, bool(best.failure))
            shown = "" if agree is None else f"{agree:.2f}"
            harness.print_row(name, job, shown, harness.duration(seconds), f"{peer} {best}", ratio)


if __name__ == "__main__":
    main()
