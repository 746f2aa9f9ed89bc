"""The other libraries' side of each comparison. All keep their default settings."""

from typing import Any

import numpy as np
from coniferest.aadforest import AADForest
from coniferest.label import Label
from coniferest.pineforest import PineForest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import average_precision_score

from benchmarks.learning.sets import LabelledSet

ROUNDS, ROUND_SIZE = 10, 10
ACTIVE = {"PineForest": PineForest, "AADForest": AADForest}
SUPERVISED = {"random forest": RandomForestClassifier, "gradient boosting": HistGradientBoostingClassifier}


def teach(forest: Any, rows: np.ndarray, reviewed: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """One round of an active forest: learn, and score the rows again. Higher is more anomalous."""
    forest.fit_known(rows, rows[reviewed], np.where(labels[reviewed] == 1, Label.ANOMALY, Label.REGULAR))
    return -forest.score_samples(rows)


def review(peer: str, data: LabelledSet) -> list[float]:
    """Average precision on the unseen half, and the share of the possible finds made during the review."""
    rows, labels = data.matrix[: data.half], data.labels[: data.half]
    forest, reviewed = ACTIVE[peer](random_seed=0, n_jobs=1).fit(rows), np.zeros(0, np.int64)
    scores = -forest.score_samples(rows)
    for _ in range(ROUNDS):
        scores[reviewed] = -np.inf
        reviewed = np.append(reviewed, np.argsort(-scores, kind="stable")[:ROUND_SIZE])
        scores = teach(forest, rows, reviewed, labels)
    unseen = -forest.score_samples(data.matrix[data.half :])
    return [average_precision_score(data.labels[data.half :], unseen), share_of_finds(labels, reviewed)]


def share_of_finds(labels: np.ndarray, reviewed: np.ndarray) -> float:
    return labels[reviewed].sum() / max(1, min(len(reviewed), labels.sum()))


def supervised(peer: str, data: LabelledSet, known: np.ndarray) -> float:
    """Average precision on the unseen half, after training on the ``known`` rows."""
    model = SUPERVISED[peer](random_state=0).fit(data.matrix[known], data.labels[known])
    return average_precision_score(data.labels[data.half :], model.predict_proba(data.matrix[data.half :])[:, 1])
