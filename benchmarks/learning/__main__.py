"""What verdicts are worth, beside coniferest's active forests and two supervised learners.

Jobs: review (ten rounds of ten verdicts on half of each set, then the unseen half), known (30 and 300 known anomalies,
with ten times as many normal rows), and speed. Without --data, only speed runs. Without --all, one set in eight does.
"""

import json
import logging
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score

import oddrow
from benchmarks import harness
from benchmarks.learning import peers, sets, speed
from benchmarks.learning.sets import LabelledSet
from oddrow.feedback.learning import Candidates
from oddrow.feedback.simulation import simulate_review
from oddrow.tables.read.opening import read_table

_WRONG_SHARE, _HARMLESS_LOSS = 0.1, 0.02
_Cached = Callable[[str, Callable[[], Any]], Any]


def _halves(data: LabelledSet) -> tuple[Candidates, Candidates]:
    """Both halves, under a detector that was fitted to the first. Each is the other's history."""
    seen, unseen = read_table(data.table[: data.half]), read_table(data.table[data.half :])
    fitted = oddrow.Detector(**data.options).fit(data.table[: data.half]).fitted_
    return Candidates.of(fitted, seen), Candidates.of(fitted, unseen, seen if data.options else None)


def review(data: LabelledSet) -> list[float]:
    """Average precision untaught, taught, and taught with mistakes; and the share of finds untaught and taught."""
    (seen, unseen), labels = _halves(data), data.labels[: data.half]
    is_wrong, n_verdicts = np.random.default_rng(0).random(data.half) < _WRONG_SHARE, peers.ROUNDS * peers.ROUND_SIZE
    right, wrong = (simulate_review(seen, labels, n_verdicts, told) for told in (labels, labels ^ is_wrong))
    detectors = seen.detector, right.detector, wrong.detector
    precisions = [average_precision_score(data.labels[data.half :], unseen.scores(one)) for one in detectors]
    return [*precisions, *np.array([right.untaught_finds[-1], right.finds[-1]]) / max(1, min(n_verdicts, labels.sum()))]


def print_reviews(groups: dict[str, list[LabelledSet]], cached: _Cached) -> None:
    titles = "no verdicts", *peers.ACTIVE, "oddrow", f"loses at most {_HARMLESS_LOSS}", "gain kept, a tenth wrong"
    harness.print_header("average precision / share of finds", *titles)
    results: dict[str, list[float]] = {}
    for title, members in groups.items():
        for data in (one for one in members if one.name not in results):
            theirs = [cached(f"{data.name} {peer}", lambda p=peer, d=data: peers.review(p, d)) for peer in peers.ACTIVE]
            results[data.name] = [*review(data), *np.ravel(theirs)]
        each = np.array([results[data.name] for data in members])
        untaught, taught, mistaken, first_finds, finds, *theirs = each.mean(axis=0)
        pairs = (untaught, first_finds), *np.reshape(theirs, (-1, 2)), (taught, finds)
        harmless = np.mean(each[:, 1] >= each[:, 0] - _HARMLESS_LOSS)
        kept = (mistaken - untaught) / (taught - untaught)
        figures = (f"{precision:.3f} / {share:.3f}" for precision, share in pairs)
        harness.print_row(f"{title} ({len(members)})", *figures, f"{harmless:.0%}", f"{kept:.0%}")


def print_known(groups: dict[str, list[LabelledSet]], cached: _Cached) -> None:
    harness.print_header("average precision", "known rows", *peers.SUPERVISED, "the better on each set", "oddrow")
    for title, members in groups.items():
        results: dict[int, list[list[float]]] = {30: [], 300: []}
        for data in members:
            halves = None
            for size, each in results.items():
                if (known := data.known(size, 10 * size)) is not None:
                    seen, unseen = halves = halves or _halves(data)
                    ours = unseen.scores(seen.learn(known, data.labels[known]))
                    theirs = [
                        cached(f"{data.name} {peer} {size}", lambda p=peer, d=data, k=known: peers.supervised(p, d, k))
                        for peer in peers.SUPERVISED
                    ]
                    each.append([*theirs, max(theirs), average_precision_score(data.labels[data.half :], ours)])
        for size, each in results.items():
            if each:
                figures = (f"{mean:.3f}" for mean in np.mean(each, axis=0))
                harness.print_row(f"{title} ({len(each)})", f"{size} and {10 * size:,}", *figures)


def main() -> None:
    options = harness.parser(__doc__)
    options.add_argument("--all", action="store_true", help="use every set")
    options.add_argument("--cache", type=Path, help="a JSON file that keeps the peers' results between runs")
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    logging.getLogger("oddrow").setLevel(logging.ERROR)
    cache = json.loads(arguments.cache.read_text()) if arguments.cache and arguments.cache.exists() else {}

    def cached(key: str, measure: Callable[[], Any]) -> Any:
        if key not in cache:
            cache[key] = measure()
            if arguments.cache:
                arguments.cache.write_text(json.dumps(cache))
        return cache[key]

    def some(every: Iterable[LabelledSet]) -> list[LabelledSet]:
        return list(every)[:: 1 if arguments.all else 8]

    if arguments.data:
        tuned, aside = (some(sets.arrays(arguments.data / "macrodata", slice(first, None, 2))) for first in (0, 1))
        labelled = {"labelled": some(sets.tables(arguments.data / "labelled"))}
        if arguments.only in "review":
            halves = {"macrodata, tuned on": tuned, "macrodata, set aside": aside}
            print_reviews(halves | {"macrodata": tuned + aside} | labelled, cached)
        if arguments.only in "known":
            adbench = some(sets.arrays(arguments.data / "adbench"))
            print_known({"macrodata": tuned + aside, **labelled, "ADBench": adbench}, cached)
    if arguments.only in "speed":
        speed.print_rounds()


if __name__ == "__main__":
    main()
