"""The pictures of a scan and of a comparison, by the names that their files get."""

from dataclasses import replace
from typing import Any

import numpy as np

from oddrow.detector.fitted import Settings
from oddrow.detector.unreadable import Readable
from oddrow.methods.classic.encoder import fit_encoder
from oddrow.methods.classic.scales import fit_scales
from oddrow.pipeline.comparison import Comparison
from oddrow.report.comparison_tables import best_first
from oddrow.report.findings import Findings
from oddrow.report.flag_groups import timelines
from oddrow.report.plots import blame, curves, histograms, plane
from oddrow.report.plots.alert_rate import draw_timeline
from oddrow.report.plots.style import Picture, new_panels
from oddrow.report.projection import fit_projection

Pictures = dict[str, Picture]


def scan_plots(findings: Findings) -> Pictures:
    """Every picture that ``--plots`` writes for a scan."""
    if not findings.n_rows:
        return {}
    points, top = projected(findings), findings.top
    flagged = top.contributions[top.facts["flagged"].to_numpy()]
    blamed = flagged if len(flagged) else top.contributions
    title = f"Columns to blame, on average over the top {len(blamed):,} rows"
    return {
        **score_plots(findings, points),
        **curve_plots(findings),
        **{"rate-by-" + line.period.replace(" ", "-"): draw_timeline(line) for line in timelines(findings)},
        "importances": blame.importances(blamed.mean(axis=0), findings.detector.layout.input_names, title=title),
        "score-maps": plane.score_maps(points[0] if len(points[0]) else points[1]),
    }


def score_plots(findings: Findings, points: tuple[np.ndarray, np.ndarray]) -> Pictures:
    threshold, trees, labelled = findings.cut.threshold, _trees(findings.detector.settings), findings.labels.counts
    totals = findings.n_rows - findings.n_flagged, findings.n_flagged
    return {
        "scores": histograms.separation(labelled, threshold, trees)
        if labelled and labelled.has_both_labels
        else histograms.histogram(findings.scores, threshold, trees),
        "scatter": plane.draw_scatter(points, totals, findings.projection),
    }


def curve_plots(findings: Findings) -> Pictures:
    if not (curve := findings.labels.curve):
        return {}
    return {
        "roc": curves.draw_roc([curve], None, flags=findings.labels.confusion),
        "precision-recall": curves.draw_precision_recall([curve], None, flags=findings.labels.confusion),
    }


def comparison_curves(comparison: Comparison) -> Pictures:
    """Every method's curves on one pair of axes, averaged over the runs as its figures in the tables are."""
    (roc,), (precision_recall,) = new_panels(), new_panels()
    for result in best_first(comparison):
        if not result.curves:
            return {}
        curves.draw_roc(result.curves, result.method, roc)
        curves.draw_precision_recall(result.curves, result.method, precision_recall)
    return {"roc": roc, "precision-recall": precision_recall}


def comparison_plots(comparison: Comparison) -> Pictures:
    """Every picture that ``--plots`` writes for a comparison."""
    pictures = comparison_curves(comparison)
    for result in comparison.results:
        if run := result.example:
            title = f"{result.method}, in one of {len(result.seconds):,} runs" if result.seconds[1:] else result.method
            panels = histograms.separation(run.scores, run.threshold, _trees(run.settings), title=f"Scores of {title}")
            pictures[f"scores-{result.method}"] = panels
    return pictures


def projected(findings: Findings) -> tuple[np.ndarray, np.ndarray]:
    """Samples of the normal and of the flagged rows, as points in the plane."""
    normal, flagged = findings.normal_sample.values, findings.flagged_sample.values[: plane.MAX_FLAGGED_POINTS]
    layout = replace(findings.detector.layout, keys=())  # keys are hashes, which lie no nearer for being alike
    rows, schema = Readable.of(np.vstack([normal, flagged])[:, : layout.first_key]).values, layout.extended
    if findings.projection == "modulo":  # it depends on the columns' order, so they go back into the file's
        order = {name: place for place, (name, _, _) in enumerate(findings.detector.schema.summary())}
        rows = rows[:, np.argsort([order[name] for name in findings.detector.schema.names])]
    else:  # long tails are compressed, or one huge amount would squeeze every other row into a dot
        features = fit_encoder(schema, rows).features(rows)
        rows = np.arcsinh(fit_scales(features, "robust").apply(features))
    points = fit_projection(findings.projection, rows)(rows)
    return points[: len(normal)], points[len(normal) :]


def _trees(settings: Settings) -> int | None:
    return dict[str, Any](settings).get("trees")
