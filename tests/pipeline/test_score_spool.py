import contextlib

import numpy as np
import pytest

from oddrow.pipeline import score_spool
from oddrow.pipeline.score_spool import ScoreSpool

RANDOM = np.random.default_rng(0)
SCORES = {
    "both signs": RANDOM.normal(size=500) * 10.0 ** RANDOM.integers(-200, 200, 500),
    "ties": RANDOM.choice([-np.inf, -2.0, -0.0, 0.0, 0.5, np.inf], 500),
    "last bits": 0.5 + RANDOM.integers(0, 100_000, 500) * 2.0**-53,
}


@pytest.mark.parametrize("kind", SCORES)
def test_the_highest_scores_equal_those_of_a_sort(kind, monkeypatch):
    monkeypatch.setattr(score_spool, "_CHUNK_ROWS", 128)
    scores = SCORES[kind]
    with contextlib.closing(ScoreSpool()) as spool:
        for part in np.split(scores, [1, 1, 300]):
            spool.append(part)
        np.testing.assert_array_equal(spool.read(290, 20), scores[290:310])
        for rank in 1, 2, 77, 250, 333, 499, 500:
            expected = np.sort(scores)[-rank]
            assert spool.highest(rank) == (expected, np.count_nonzero(scores >= expected))
