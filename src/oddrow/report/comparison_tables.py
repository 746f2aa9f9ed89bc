"""A comparison of methods as tables of text, the same in the terminal and in the report."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddrow.evaluation.description import outlook
from oddrow.evaluation.operating_point import OperatingPoint
from oddrow.pipeline.comparison import Comparison, MethodResult
from oddrow.text.formats import percent, typable

OUTLOOK = "On new rows"  # the one column of words


class TextTable(NamedTuple):
    title: str
    header: list[str]
    lines: list[list[str]]


def conditions(comparison: Comparison) -> str:
    """What the methods were run on, and how several runs became one figure."""
    design, first = comparison.design, comparison.results[0]
    noise = f" and {design.noise:,} of noise" if design.noise else ""
    rows = (
        f"{comparison.n_rows:,} {'random rows' if design.rows else 'rows'} of {comparison.n_columns:,} columns{noise}"
    )
    runs, judged, anomalies = len(first.confusions), len(first.evaluations), first.confusion.anomalies
    if runs == 1:
        return f"{rows}; {anomalies:,} labelled as anomalies."
    over = "the runs" if judged == runs else f"the {judged:,} runs that hold both labels"
    return (
        f"{runs:,} shuffles, each {rows}; {anomalies:,} anomalies in all. Flags are pooled over the runs."
        + f" The other figures are means over {over}, ± their standard deviation." * bool(judged)
    )


def best_first(comparison: Comparison) -> list[MethodResult]:
    """By average precision, which weighs the top of the ranking: the part that anyone reads."""
    return sorted(comparison.results, key=lambda one: -one.evaluation.average_precision if one.evaluation else 0)


def winner(comparison: Comparison) -> str:
    """A sentence that names the best method; nothing for one method, or where no run held both labels."""
    ranked = [(one.method, one.evaluation.average_precision) for one in best_first(comparison) if one.evaluation]
    if len(ranked) < 2:
        return ""
    (best, highest), (second, lower) = ((method, f"{precision:.3f}") for method, precision in ranked[:2])
    if highest == lower:
        return f"{best} and {second} rank best here, each with an average precision of {highest}."
    return f"{best} ranks best here, with an average precision of {highest}; {second} is next, with {lower}."


def comparison_tables(comparison: Comparison) -> list[TextTable]:
    """The ranking, the flags, and the cost of a desired TPR. The first and last need a run with both labels."""
    results = best_first(comparison)
    flags = TextTable(
        f"Flags (flagging nothing has accuracy {results[0].confusion.accuracy_flagging_nothing:.2%})",
        ["Method", "Caught", "False alarms", "Missed", "Passed", "Precision", "Recall", "F1", "Accuracy", "Seconds"],
        [_flag_line(result) for result in results],
    )
    judged = [(result, evaluation) for result in results if (evaluation := result.evaluation)]
    if not judged:
        return [flags]
    ranking = TextTable(
        "Ranking",
        [
            "Method",
            "ROC AUC",
            "Average precision",
            f"Precision at {'k' if comparison.design.rows else f'{judged[0][1].k:,}'}",
        ],
        [
            [
                result.method,
                _spread([run.roc_auc for run in result.evaluations]),
                _spread([run.average_precision for run in result.evaluations]),
                _spread([run.precision_at_k for run in result.evaluations]),
            ]
            for result, _ in judged
        ],
    )
    cost = TextTable(
        f"To catch {100 * judged[0][1].at_tpr.desired_tpr:g}% of the anomalies",
        ["Method", "Threshold", "FPR", "Alerts", OUTLOOK],
        [_cost_line(result.method, evaluation.at_tpr) for result, evaluation in judged],
    )
    return [ranking, flags, cost]


def _cost_line(method: str, point: OperatingPoint) -> list[str]:
    return [method, typable(point.threshold), percent(point.fpr), f"{point.alerts:,}", outlook(point)]


def _flag_line(result: MethodResult) -> list[str]:
    counts = result.confusion
    return [
        result.method,
        *(f"{count:,}" for count in vars(counts).values()),
        percent(counts.precision),
        percent(counts.recall),
        f"{counts.f1:.3f}",
        f"{counts.accuracy:.2%}",
        f"{np.mean(result.seconds):.3f}",
    ]


def _spread(values: Sequence[float]) -> str:
    return f"{np.mean(values):.3f}" + (f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 else "")
