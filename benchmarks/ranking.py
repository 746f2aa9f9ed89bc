"""How well the default detector ranks labelled anomalies, beside scikit-learn's forest. Labels are never fitted.

The corpora are macrodata, labelled, adbench and creditcard. `--only labelled/nsl` picks sets by corpus and name.
Every second set of macrodata, in sorted order, is set aside: it takes no part in choosing a design.
"""

import json
import logging
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

import oddrow
from benchmarks import datasets, harness

_FOREST_SEEDS = 3
_SLOW_PEERS, _DRAWN_ROWS = ("LOF", "KNN", "ADERH"), 20_000
_MOST_LISTED = 30  # a larger group of sets prints only its mean


class LabelledSet(NamedTuple):
    name: str
    path: Path

    def read(self) -> tuple[np.ndarray | pl.DataFrame, np.ndarray]:
        """The rows as they were published, and their labels (1 is an anomaly)."""
        if self.path.suffix == ".npz":
            with np.load(self.path) as arrays:
                return np.ascontiguousarray(arrays["X"], np.float64), arrays["y"].astype(np.int64).ravel()
        if self.name == "creditcard":
            return datasets.labelled(self.path, self.name)
        table = pl.read_parquet(self.path)
        return table.drop("label"), table["label"].to_numpy()


def groups(folder: Path) -> Iterator[tuple[str, list[LabelledSet]]]:
    """The groups of sets whose means are reported."""

    def corpus(name: str, pattern: str) -> list[LabelledSet]:
        return [LabelledSet(f"{name}/{path.stem}", path) for path in sorted((folder / name).glob(pattern))]

    macrodata = corpus("macrodata", "*.npz")
    yield "macrodata, design half", macrodata[::2]
    yield "macrodata, half set aside", macrodata[1::2]
    yield "adbench", corpus("adbench", "*.npz")
    yield "labelled", corpus("labelled", "*.parquet")
    yield "creditcard", [LabelledSet("creditcard", folder)]


def as_numbers(rows: np.ndarray | pl.DataFrame) -> np.ndarray:
    """What the peers need: text as its place in sorted order, and the median for an empty or infinite cell."""
    if isinstance(rows, np.ndarray):
        return rows
    numbers = rows.with_columns(pl.col(pl.String).rank("dense")).select(pl.all().to_physical().cast(pl.Float64))
    finite = numbers.select(pl.when(pl.col(name).is_finite()).then(name) for name in numbers.columns)
    return finite.select(pl.all().fill_null(pl.all().median()).fill_null(0)).to_numpy()


def _unit_range(X: np.ndarray) -> np.ndarray:
    """The scaling that ADBench gives every method."""
    extent = np.ptp(X, axis=0)
    return (X - X.min(axis=0)) / np.where(extent > 0, extent, 1)


def _other_peers() -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    from aderh import ADERH
    from pyod.models.ecod import ECOD
    from pyod.models.knn import KNN

    return {
        "LOF": lambda X: -LocalOutlierFactor().fit(_unit_range(X)).negative_outlier_factor_,
        "KNN": lambda X: KNN().fit(_unit_range(X)).decision_scores_,
        "ECOD": lambda X: ECOD().fit(X).decision_scores_,
        "ADERH": lambda X: ADERH(random_state=0).fit(_unit_range(X)).decision_scores_,
    }


def measure(method: str, rows: np.ndarray | pl.DataFrame, y: np.ndarray, seeds: int) -> list[float]:
    """AUC and average precision, with default settings. The slow peers get a random part of a large set."""
    if method == "auto":
        runs = [oddrow.scan(rows, random_state=seed)["anomaly_score"].to_numpy() for seed in range(seeds)]
    elif method == "Isolation Forest":
        X = as_numbers(rows)
        runs = [-IsolationForest(random_state=seed).fit(X).score_samples(X) for seed in range(_FOREST_SEEDS)]
    else:
        X = as_numbers(rows)
        if method in _SLOW_PEERS and len(X) > _DRAWN_ROWS:
            drawn = np.random.default_rng(0).choice(len(X), _DRAWN_ROWS, replace=False)
            X, y = X[drawn], y[drawn]
        runs = [_other_peers()[method](X)]
    return np.mean([(roc_auc_score(y, s), average_precision_score(y, s)) for s in runs], axis=0).tolist()


def _print_results(title: str, results: np.ndarray) -> None:
    auc_lead, precision_lead = results[0] - results[1]
    cells = [f"{auc:.3f} / {precision:.3f}" for auc, precision in results]
    harness.print_row(title, *cells, f"{auc_lead:+.3f} / {precision_lead:+.3f}")


def main() -> None:
    options = harness.parser(__doc__)
    options.add_argument("--cache", type=Path, help="a JSON file that keeps the peers' results between runs")
    options.add_argument("--seeds", type=int, default=1, help="how many of the default detector's seeds to average")
    options.add_argument("--all-peers", action="store_true", help="add LOF, KNN, ECOD and ADERH")
    options.add_argument("--design-only", action="store_true", help="leave the sets that are set aside unseen")
    arguments = options.parse_args()
    if not arguments.data:
        options.error("this benchmark needs --data")
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    cache = json.loads(arguments.cache.read_text()) if arguments.cache and arguments.cache.exists() else {}
    peers = ["Isolation Forest", *(_other_peers() if arguments.all_peers else ())]

    def run(one: LabelledSet, is_listed: bool) -> np.ndarray:
        rows, y = one.read()
        for peer in peers:
            if f"{one.name} {peer}" not in cache:
                cache[f"{one.name} {peer}"] = measure(peer, rows, y, arguments.seeds)
                if arguments.cache:
                    arguments.cache.write_text(json.dumps(cache))
        results = np.array([measure("auto", rows, y, arguments.seeds), *(cache[f"{one.name} {p}"] for p in peers)])
        if is_listed:
            _print_results(one.name, results)
        return results

    harness.print_header("AUC / average precision", "auto", *peers, "auto less the forest")
    for title, sets in groups(arguments.data):
        chosen = [one for one in sets if arguments.only in one.name]
        if chosen and not (arguments.design_only and "aside" in title):
            results = [run(one, len(chosen) <= _MOST_LISTED) for one in chosen]
            if len(chosen) > 1:
                _print_results(f"**{title}: mean of {len(chosen)}**", np.mean(results, axis=0))


if __name__ == "__main__":
    main()
