"""An evaluation in words, the same in the terminal, the plots and the report."""

import math
from typing import NamedTuple

from oddrow.evaluation.metrics import Confusion, Evaluation
from oddrow.evaluation.operating_point import CONFIDENCE, OperatingPoint
from oddrow.text.formats import percent, typable
from oddrow.text.plurals import counted

_SIGNIFICANT = 1.96  # standard errors, for the same 95% as the intervals
_WEAK_AUC = 0.6  # an anomaly outranks a normal row under three times in five
_FEWEST_FOR_A_SHARE = 10


class Standing(NamedTuple):
    headline: str
    evidence: str
    is_poor: bool


def against_chance(evaluation: Evaluation, counts: Confusion | None = None) -> Standing:
    """Whether the scores beat guessing, in plain words. ``counts`` are one run's, if several were pooled."""
    counts, auc = counts or evaluation.confusion, evaluation.roc_auc
    share = counts.anomalies / counts.rows
    # Both errors are those of random scores: Mann and Whitney's for the ranking, and the binomial for the flags.
    margin = _SIGNIFICANT * math.sqrt((counts.rows + 1) / (12 * counts.anomalies * counts.normal_rows))
    expected = counts.flagged * share
    flags_help = counts.true_positives > max(2 * expected, 1 + expected + _SIGNIFICANT * math.sqrt(expected))
    evidence = f"A known anomaly outranks a normal row {percent(auc)} of the time (ROC AUC); guessing gives 50%."
    if counts.flagged >= _FEWEST_FOR_A_SHARE:
        evidence += (
            f" Of the flagged rows with a label, {percent(evaluation.confusion.precision)} are anomalies, against "
            f"{percent(share)} of all."
        )
    if auc > max(0.5 + margin, _WEAK_AUC):
        return Standing("The scores are better than chance here.", evidence, False)
    if flags_help:
        return Standing("Only the top of the ranking is better than chance here.", evidence, False)
    if auc > _WEAK_AUC:
        return Standing("There are too few labels to tell whether the scores beat chance.", evidence, False)
    verdict = "barely better" if auc > 0.5 + margin else "worse" if auc < 0.5 - margin else "no better"
    return Standing(f"The scores are {verdict} than chance here.", evidence, True)


def percent_range(shares: tuple[float, float]) -> str:
    return " to ".join(map(percent, shares))


def outlook(point: OperatingPoint) -> str:
    """What the desired TPR would cost on new rows or, where too few anomalies can say, what its threshold catches."""
    if point.is_cost_bounded:
        fewest, most = point.alerts_interval
        expected = f"it takes an FPR of {percent_range(point.fpr_interval)}, or {fewest:,} to {most:,} alerts"
    else:
        expected = f"that threshold catches {percent_range(point.tpr_interval)}"
    return f"{expected} ({CONFIDENCE:.0%} interval)"


def _mix(anomalies: int, normal: int) -> str:
    return f"{counted(anomalies, 'anomaly', 'anomalies')}, {normal:,} normal"


def describe(evaluation: Evaluation) -> list[tuple[str, str]]:
    """An evaluation as (name, value) lines."""
    counts, point = evaluation.confusion, evaluation.at_tpr
    return [
        ("ROC AUC", f"{evaluation.roc_auc:.3f} (chance: 0.500)"),
        ("Average precision", f"{evaluation.average_precision:.3f} (chance: {counts.anomalies / counts.rows:.3f})"),
        (f"Precision at {evaluation.k:,}", percent(evaluation.precision_at_k)),
        ("Flagged", _mix(counts.true_positives, counts.false_positives)),
        ("Not flagged", _mix(counts.false_negatives, counts.true_negatives)),
        ("Precision, recall, F1", f"{percent(counts.precision)}, {percent(counts.recall)}, {counts.f1:.3f}"),
        ("Accuracy", f"{counts.accuracy:.2%} (flagging nothing: {counts.accuracy_flagging_nothing:.2%})"),
        (
            f"To catch {100 * point.desired_tpr:g}%",
            f"threshold {typable(point.threshold)}, FPR {percent(point.fpr)}, {counted(point.alerts, 'alert')}",
        ),
        ("On new rows", outlook(point)),
    ]
