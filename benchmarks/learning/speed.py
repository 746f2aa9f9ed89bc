"""One round of a review on synthetic rows: learn 100 verdicts, and rank every row again."""

import numpy as np
from coniferest.pineforest import PineForest
from sklearn.metrics import roc_auc_score

import oddrow
from benchmarks import datasets, harness
from benchmarks.learning import peers
from oddrow.feedback.learning import Candidates
from oddrow.tables.read.opening import read_table


def print_rounds() -> None:
    harness.print_header("one round", "PineForest", "`learn`, then `anomaly_score`", "with the rows at hand")
    for n_rows, n_columns in (100_000, 10), (100_000, 30), (1_000_000, 10):
        _print_round(datasets.correlated(n_rows, n_columns))


def _print_round(rows: np.ndarray) -> None:
    detector, forest = oddrow.Detector().fit(rows), PineForest(random_seed=0).fit(rows)
    reviewed = np.argsort(-detector.anomaly_score(rows))[:100]
    noisy = rows[:, 0] + datasets.gaussian(len(rows), 1, seed=1)[:, 0]  # verdicts that no one split explains
    labels = (noisy > np.quantile(noisy[reviewed], 0.7)).astype(np.int64)
    candidates = Candidates.of(detector.fitted_, read_table(rows))
    jobs = (
        lambda: peers.teach(forest, rows, reviewed, labels),
        lambda: detector.learn(rows[reviewed], labels[reviewed]).anomaly_score(rows),
        lambda: candidates.scores(candidates.learn(reviewed, labels[reviewed])),
    )
    _, ours, at_hand = (job() for job in jobs)
    assert np.array_equal(ours, at_hand), "the two routes disagree"
    assert roc_auc_score(labels, ours) > roc_auc_score(labels, detector.anomaly_score(rows)), "nothing was learned"
    theirs, *times = (harness.best_time(job)[0] for job in jobs)
    figures = (f"{harness.duration(seconds)} ({theirs / seconds:.1f}x)" for seconds in times)
    harness.print_row("{:,} x {}".format(*rows.shape), harness.duration(theirs), *figures)
