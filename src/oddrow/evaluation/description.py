"""An evaluation in words, the same in the terminal, the plots and the report."""

from oddrow.evaluation.metrics import Evaluation
from oddrow.evaluation.operating_point import CONFIDENCE, OperatingPoint
from oddrow.text.formats import percent, typable
from oddrow.text.plurals import counted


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
