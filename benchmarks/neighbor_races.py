"""What the LOF and DBSCAN benchmarks share: the data sets, and how peers are raced and reported."""

import argparse
from collections.abc import Callable, Iterator
from statistics import geometric_mean
from typing import Any

import numpy as np

from benchmarks import datasets, harness
from benchmarks.capped import Run, run_capped

REFERENCE = "scikit-learn"
Job = Callable[[np.ndarray], Any]

_SYNTHETIC = {"synthetic plane": (500_000, 2), "synthetic wide": (20_000, 200)}
_REAL = ["waveform", "annthyroid", "mnist", "shuttle", "campaign", "cover", "http", "creditcard"]
_MOST_ROWS = 500_000


def options(description: str | None) -> argparse.Namespace:
    parser = harness.parser(description)
    parser.add_argument("--cap", type=float, default=20.0, help="the most seconds that a peer gets on one set")
    parser.add_argument("--rows", type=int, help="cut every set to this many rows, for a quick trial")
    return parser.parse_args()


def tables(chosen: argparse.Namespace) -> Iterator[tuple[str, np.ndarray]]:
    """Each chosen set, standardised."""
    for name in [*_SYNTHETIC, *(_REAL if chosen.data else [])]:
        if chosen.only not in name:
            continue
        if name in _SYNTHETIC:
            rows = datasets.gaussian(*_SYNTHETIC[name])
        elif name == "creditcard":
            name, rows = "creditcard (a subset is resampled)", datasets.credit_card_at_full_size(chosen.data)
        else:
            rows = datasets.labelled(chosen.data, name)[0]
        yield name, datasets.standardised(rows[: chosen.rows or _MOST_ROWS])


def algorithms(rows: np.ndarray) -> list[str]:
    """scikit-learn's searches that could be its fastest at this width, the likelier first."""
    return ["kd_tree"] if rows.shape[1] <= 10 else ["brute", "kd_tree"] if rows.shape[1] <= 30 else ["brute"]


def race(entrants: list[tuple[str, Job]], rows: np.ndarray, cap: float) -> dict[str, Run]:
    """Each peer's best run. A run is stopped once it can be neither the fastest of all nor the reference's best."""
    runs: dict[str, list[Run]] = {}
    for name, job in entrants:
        rivals = runs.get(name, []) if name == REFERENCE else [run for some in runs.values() for run in some]
        to_beat = [max(0.5, 1.1 * run.seconds) for run in rivals if not run.failure]
        runs.setdefault(name, []).append(run_capped(job, rows, min([cap, *to_beat])))
    return {name: fastest(some) for name, some in runs.items()}


def fastest(runs: list[Run]) -> Run:
    """A run that was out of time can beat only others that were; one that died has no time at all."""
    return min(runs, key=lambda run: (bool(run.failure), not run.failure.startswith("over"), run.seconds))


class Scoreboard:
    """Prints a row for each set, and then the geometric means. ">" marks a ratio to a peer that was stopped."""

    def __init__(self, peers: list[str], *notes: str) -> None:
        self.peers, self.notes = peers, notes
        self.ratios: list[list[tuple[float, bool]]] = []

    def add(self, name: str, rows: np.ndarray, seconds: float, runs: dict[str, Run], *notes: object) -> None:
        if not self.ratios:
            titles = "set", "rows x columns", *self.notes, "oddrow", *self.peers
            harness.print_header(*titles, "against the fastest", f"against {REFERENCE}")
        rivals = fastest(list(runs.values())), runs[REFERENCE]
        self.ratios.append([(run.seconds / seconds, bool(run.failure)) for run in rivals])
        times = [harness.duration(seconds), *(runs.get(peer, "not run") for peer in self.peers)]
        shape = "{:,} x {}".format(*rows.shape)
        harness.print_row(name, shape, *notes, *times, *(ratio(*pair) for pair in self.ratios[-1]))

    def finish(self) -> None:
        for title, column in zip(["the fastest peer", REFERENCE], zip(*self.ratios, strict=True), strict=False):
            mean = geometric_mean(max(value, 1e-9) for value, _ in column), any(bound for _, bound in column)
            print(f"\nAgainst {title}: geometric mean {ratio(*mean)}, lowest {ratio(*min(column))}")


def ratio(value: float, is_lower_bound: bool) -> str:
    return f"{'>' * is_lower_bound}{value:.1f}x"


def sampled_distances(rows: np.ndarray, count: int = 20) -> tuple[np.ndarray, np.ndarray]:
    """Some rows, and their sorted distances to all rows by brute force: a check that needs no peer to finish."""
    sample = np.random.default_rng(0).integers(len(rows), size=count)
    return sample, np.sort([np.linalg.norm(rows - rows[row], axis=1) for row in sample])
