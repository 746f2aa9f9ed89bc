"""How each job speeds up with more threads, on synthetic rows, beside a peer on all cores.

Every thread count must give the same bits. The peer is the fastest that the other benchmarks found for the job, among
those that are installed.
"""

import importlib.util
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import oddrow
from benchmarks import auto, datasets, dbscan, harness, lof
from oddrow.runtime.threads import limit_threads, thread_count
from oddrow.runtime.vector import REGISTER_BYTES

Work = Callable[[], Any]
Job = tuple[Work, dict[str, Work]]  # ours, and the peers' by the module that each needs


def _coniferest(rows: np.ndarray, trees: int = 100) -> Any:
    from coniferest.isoforest import IsolationForest

    return IsolationForest(trees, 256, n_jobs=-1, random_seed=0).fit(rows)


def _forest(rows: np.ndarray, trees: int = 100) -> "oddrow.IsolationForest":
    return oddrow.IsolationForest(n_estimators=trees, random_state=0).fit(rows)


def _fit_and_score(rows: np.ndarray) -> Job:
    return lambda: _forest(rows).score_samples(rows), {"coniferest": lambda: _coniferest(rows).score_samples(rows)}


def _grow(rows: np.ndarray) -> Job:
    return lambda: _forest(rows, 1000).forest_.threshold, {"coniferest": partial(_coniferest, rows, 1000)}


def _explain(rows: np.ndarray) -> Job:
    return partial(_forest(rows).explain, rows), {}


def _scan(rows: np.ndarray) -> Job:
    return lambda: oddrow.scan(rows)["anomaly_score"].to_numpy(), {"sklearn": partial(auto.scikit_learn, rows)}


def _lof(rows: np.ndarray) -> Job:
    narrow, wide = {"pykdtree": partial(lof.pykdtree, rows)}, {"sklearn": partial(lof.scikit_learn, rows, "brute")}
    return lambda: lof.fit(rows).anomaly_score(), narrow if rows.shape[1] <= 10 else wide


def _dbscan(rows: np.ndarray) -> Job:
    eps = dbscan.chosen_eps(rows)
    return partial(dbscan.labels, rows, eps), {"sklearn": partial(dbscan.scikit_learn, rows, eps, n_jobs=-1)}


JOBS = [
    ("forest, fit + score", _fit_and_score, 2000, 10),
    ("forest, fit + score", _fit_and_score, 284_807, 30),
    ("forest, fit + score", _fit_and_score, 3_000_000, 30),
    ("forest, fit 1,000 trees", _grow, 284_807, 30),
    ("forest, explain", _explain, 30_000, 30),
    ("auto, scan", _scan, 284_807, 30),
    ("auto, scan", _scan, 3_000_000, 30),
    ("LOF", _lof, 1_000_000, 2),
    ("LOF", _lof, 200_000, 8),
    ("LOF", _lof, 20_000, 200),
    ("DBSCAN", _dbscan, 1_000_000, 2),
    ("DBSCAN", _dbscan, 20_000, 200),
]


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    counts = sorted({min(2**power, thread_count()) for power in range(thread_count().bit_length() + 1)})
    print(f"Vector registers: {8 * REGISTER_BYTES} bits.")
    harness.print_header("job", "rows x columns", *(f"{count}" for count in counts), "speed-up", "peer", "ratio")
    for name, make, n_rows, n_columns in JOBS:
        if options.only not in name:
            continue
        ours, peers = make(datasets.gaussian(n_rows, n_columns))
        expected, times = ours(), []
        for count in counts:
            with limit_threads(count):
                seconds, result = harness.best_time(ours, 0.4)
            np.testing.assert_array_equal(result, expected)
            times.append(seconds)
        against = ["", ""]
        for module, peer in peers.items():
            if importlib.util.find_spec(module):
                seconds = harness.best_time(peer, 1.5)[0]
                against = [f"{module} {harness.duration(seconds)}", f"{seconds / times[-1]:.1f}x"]
        shape, gain = f"{n_rows:,} x {n_columns}", f"{times[0] / times[-1]:.1f}x"
        harness.print_row(name, shape, *map(harness.duration, times), gain, *against)


if __name__ == "__main__":
    main()
