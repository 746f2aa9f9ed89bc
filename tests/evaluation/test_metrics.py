import json
from itertools import permutations
from statistics import NormalDist

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as reference

from oddrow import OddrowError, threshold_for_tpr
from oddrow.evaluation.curve import trace_curve
from oddrow.evaluation.description import describe
from oddrow.evaluation.metrics import confusion, evaluate
from oddrow.evaluation.operating_point import operating_point
from oddrow.text.formats import percent, typable


@pytest.mark.parametrize("decimals", [-2, 0, 1, 9], ids=["all tied", "many ties", "some ties", "no ties"])
@pytest.mark.parametrize("anomalies", [1, 40, 399])
def test_metrics_equal_scikit_learns(decimals, anomalies):
    labels = np.arange(400) < anomalies
    scores = np.round(np.random.default_rng(anomalies).normal(size=400) + labels, decimals)
    flagged = scores > 1
    result = evaluate(labels, scores, flagged)
    counts = result.confusion
    assert result.roc_auc == pytest.approx(reference.roc_auc_score(labels, scores), abs=1e-12)
    assert result.average_precision == pytest.approx(reference.average_precision_score(labels, scores), abs=1e-12)
    assert reference.confusion_matrix(labels, flagged).tolist() == [
        [counts.true_negatives, counts.false_positives],
        [counts.false_negatives, counts.true_positives],
    ]
    expected = reference.precision_recall_fscore_support(labels, flagged, average="binary", zero_division=0)
    assert (counts.precision, counts.recall, counts.f1) == pytest.approx(expected[:3])
    assert counts.accuracy == reference.accuracy_score(labels, flagged)
    assert counts.accuracy_flagging_nothing == reference.accuracy_score(labels, np.zeros(400, bool))
    assert (result.at_tpr.threshold, result.at_tpr.fpr) == threshold_for_tpr(labels, scores, 0.8)
    assert result.at_tpr.alerts == np.count_nonzero(scores >= result.at_tpr.threshold)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["confusion"]["f1"] == counts.f1


@pytest.mark.parametrize("k", range(1, 7))
def test_precision_at_k_is_the_mean_over_every_way_of_breaking_ties(k):
    labels, scores = np.array([1, 0, 1, 0, 0, 1]), np.array([3, 2, 2, 2, 1, 1])
    ranked = [sorted(order, key=lambda row: -scores[row]) for order in permutations(range(6))]
    assert trace_curve(labels, scores).precision_at(k) == pytest.approx(
        np.mean([labels[order[:k]] for order in ranked])
    )


def test_pooled_counts_equal_the_counts_of_the_whole():
    labels, flagged = np.random.default_rng(0).random((2, 100)) < 0.2
    assert confusion(labels[:3], flagged[:3]) + confusion(labels[3:], flagged[3:]) == confusion(labels, flagged)


@pytest.mark.parametrize(("anomalies", "tpr", "slack"), [(10, 0.5, 2.5), (60, 0.8, 2), (500, 0.9, 1.6)])
def test_the_interval_covers_the_true_false_positive_rate(anomalies, tpr, slack):
    rng, labels = np.random.default_rng(0), np.arange(4000) < anomalies
    truth = 1 - NormalDist().cdf(NormalDist(2).inv_cdf(1 - tpr))
    points = [operating_point(trace_curve(labels, rng.normal(size=4000) + 2 * labels), tpr) for _ in range(300)]
    low, high = np.array([point.fpr_interval for point in points]).T
    assert np.mean((low <= truth) & (truth <= high)) >= 0.95
    # And it is not wide for nothing: it nears the spread of the estimates as anomalies grow in number.
    assert np.median(high - low) < slack * np.ptp(np.quantile([point.fpr for point in points], [0.025, 0.975]))
    assert all(point.alerts_interval[0] <= point.alerts <= point.alerts_interval[1] for point in points)


@pytest.mark.parametrize("tpr", [0.99, 1.0])
def test_a_few_anomalies_cannot_bound_the_cost_of_catching_nearly_all(tpr):
    point = operating_point(trace_curve(np.arange(100) >= 90, np.arange(100)), tpr)
    assert (point.fpr, point.fpr_interval, point.alerts_interval) == (0, (0, 1), (10, 100))


def test_accuracy_is_worded_beside_that_of_flagging_nothing():
    lines = dict(describe(evaluate([0, 0, 0, 1], [1, 2, 3, 4], [0, 1, 1, 1])))
    assert lines["Accuracy"] == "50.00% (flagging nothing: 75.00%)"


def test_a_printed_threshold_is_never_above_the_real_one():
    assert [typable(x) for x in (0.49893899, -1.0000001, 0.3, np.inf)] == ["0.498938", "-1.00001", "0.3", "inf"]


def test_a_small_share_never_reads_as_none_or_all():
    shares = [0, 0.0000012, 0.003, 0.25, 0.99996, 1]
    assert [percent(share) for share in shares] == ["0%", "0.00012%", "0.30%", "25.0%", "99.9960%", "100%"]


@pytest.mark.parametrize(("options", "message"), [({"k": 5}, "k must be"), ({"flagged": [1]}, "do not match")])
def test_bad_input_is_named(options, message):
    with pytest.raises(OddrowError, match=message):
        evaluate([0, 1], [1, 2], **{"flagged": [0, 1]} | options)


def test_too_few_anomalies_for_a_cost_still_say_what_the_threshold_catches():
    labels, scores = np.arange(1000) >= 971, np.arange(1000)
    low, high = binomtest(27, 29).proportion_ci(method="wilson")
    lines = dict(describe(evaluate(labels, scores, labels, tpr=0.9)))
    assert lines["On new rows"] == f"that threshold catches {low:.1%} to {high:.1%} (95% interval)"
    assert dict(describe(evaluate(labels, scores, labels, tpr=0.5)))["On new rows"].startswith("it takes an FPR of 0%")
