import numpy as np
import pytest

from oddrow import OddrowError
from oddrow.detector.calibration import calibrate
from oddrow.detector.threshold import CutRequest
from oddrow.pipeline import ranks
from oddrow.pipeline.row_blocks import Block, Blocks, StreamedBlocks

SCORES = np.random.default_rng(0).permutation(100).astype(float)


def flagged(request, scores=SCORES, known=None):
    return int(np.sum(scores >= ranks.find_cut(request, Blocks(Block(scores, known))).threshold))


@pytest.mark.parametrize(
    ("options", "count"),
    [({"top": 3}, 3), ({"top": 500}, 100), ({"rate": 0.07}, 7), ({"rate": 0.071}, 8), ({"rate": 1e-12}, 1)],
)
def test_each_request_flags_its_count(options, count):
    assert flagged(CutRequest(**options)) == count


def test_rows_tied_at_the_cut_are_all_flagged_and_counted():
    cut = ranks.find_cut(CutRequest(top=10), Blocks(Block(np.r_[np.zeros(100), np.ones(80), 2], None)))
    assert cut.threshold == 1 and "71 more" in cut.rule


def test_tpr_counts_only_rows_with_a_label():
    known = np.select([np.isin(SCORES, [99, 80, 60, 5]), SCORES < 30], [1, -1], 0)
    assert flagged(CutRequest(tpr=0.75), known=known) == 40


@pytest.mark.parametrize("spread", [1e-5, 1])
def test_binned_scores_give_exact_cuts_and_one_calibration_in_any_batches(monkeypatch, spread):
    monkeypatch.setattr(ranks, "EXACT_SCORES", 50)
    random = np.random.default_rng(0)
    scores = np.r_[0.5 + spread * random.normal(size=5000), np.full(3000, 0.5), 0.0, -0.0]
    batches = [Block(part, None) for part in np.array_split(random.permutation(scores), 9)]
    streamed = StreamedBlocks.kept(batches, "the scores")
    whole = ranks.count_ranks(Blocks(Block(scores, None)))
    np.testing.assert_array_equal(ranks.count_ranks(streamed), whole)
    for top in 1, 50, 51, 52, 700, 4000, 8002:
        assert ranks.find_cut(CutRequest(top=top), streamed).threshold == np.sort(scores)[-top]
    assert calibrate(*whole).p_value(np.array([0.5]))[0] >= np.mean(scores >= 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 5, "rate": 0.1}, "top and --rate"),
        ({"top": 2.5}, "top must"),
        ({"rate": 5}, "0.05 means 5%"),
        ({"tpr": 0}, "tpr must"),
        ({"threshold": float("nan")}, "finite"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(OddrowError, match=message):
        CutRequest(**options)
