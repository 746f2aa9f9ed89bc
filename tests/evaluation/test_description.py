import numpy as np
import pytest

from oddrow.evaluation.description import against_chance
from oddrow.evaluation.metrics import evaluate


def standing(y, scores):
    return against_chance(evaluate(y, scores, scores >= np.quantile(scores, 0.99))).headline


def test_random_scores_are_seldom_said_to_beat_chance():
    rng, y = np.random.default_rng(0), np.arange(3000) < 200
    assert np.mean(["no better than chance" in standing(y, rng.normal(size=3000)) for _ in range(200)]) > 0.9


@pytest.mark.parametrize(
    ("anomalies", "lifted", "lift", "expected"),
    [
        (2000, 2000, 2, "are better"),
        (2000, 2000, 0.2, "barely better"),
        (2000, 2000, -1, "worse"),
        (2000, 100, 9, "Only the top"),
        (1, 1, 1, "too few labels"),
    ],
)
def test_the_sentence_follows_the_evidence(anomalies, lifted, lift, expected):
    rows = np.arange(20_000)
    assert expected in standing(rows < anomalies, np.random.default_rng(0).normal(size=20_000) + lift * (rows < lifted))
