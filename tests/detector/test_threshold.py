import numpy as np
import pytest

from oddrow import OddrowError
from oddrow.detector.threshold import CutRequest, cut_above

SCORES = np.random.default_rng(0).permutation(100).astype(float)


def flagged(request, scores=SCORES, known=None):
    return int(np.sum(scores >= request.resolve(scores, known).threshold))


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"top": 3}, 3),
        ({"top": 500}, 100),
        ({"rate": 0.07}, 7),
        ({"rate": 0.071}, 8),
        ({"rate": 1e-12}, 1),
        ({"rate": 1}, 100),
        ({"threshold": 90}, 10),
        ({"threshold": 0}, 100),
    ],
)
def test_each_request_flags_its_count(options, count):
    assert flagged(CutRequest(**options)) == count


def test_rows_tied_at_the_cut_are_all_flagged_and_counted():
    scores = np.r_[np.zeros(100), np.ones(80), 2]
    assert flagged(CutRequest(top=10), scores) == 81
    assert "71 more" in CutRequest(top=10).resolve(scores, None).rule


def test_tpr_counts_only_rows_with_a_label():
    known = np.select([np.isin(SCORES, [99, 80, 60, 5]), SCORES < 30], [1, -1], 0)
    assert flagged(CutRequest(tpr=0.75), known=known) == 40


def test_a_cut_above_a_score_leaves_that_score_out():
    assert 1.5 < cut_above(1.5, "").threshold <= np.nextafter(1.5, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 5, "rate": 0.1}, "top and --rate"),
        ({"top": 0}, "top must"),
        ({"top": 2.5}, "top must"),
        ({"rate": 5}, "0.05 means 5%"),
        ({"tpr": 0}, "tpr must"),
        ({"threshold": float("nan")}, "finite"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(OddrowError, match=message):
        CutRequest(**options)
