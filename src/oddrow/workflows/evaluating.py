"""``oddrow evaluate``: the methods side by side on labelled rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Unpack

from oddrow.detector.keywords import Options, Reporting, checked, taken
from oddrow.detector.options import FitOptions
from oddrow.errors import OddrowError
from oddrow.feedback.learning import Candidates
from oddrow.feedback.simulation import SimulatedReview, simulate_review
from oddrow.methods.registry import METHODS
from oddrow.pipeline.comparison import Comparison, Design, compare
from oddrow.pipeline.datasets import loaded
from oddrow.pipeline.training import Training, fit_detector, prepare
from oddrow.runtime.threads import limit_threads
from oddrow.workflows.files import check_outputs, write_plots
from oddrow.workflows.observer import observer


class EvaluateOptions(Options, Reporting, total=False):
    pass


@dataclass(frozen=True, eq=False)
class ReviewedComparison(Comparison):
    review: SimulatedReview

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"review": self.review.to_dict()}


def evaluate(
    table: Any,
    *,
    methods: Iterable[str] | None = None,
    shuffles: int | None = None,
    rows: int | None = None,
    noise: int = 0,
    review: int | None = None,
    **options: Unpack[EvaluateOptions],
) -> Comparison:
    """Do what ``oddrow evaluate`` does: fit each method without the labels, and judge it against them.

    Parameters
    ----------
    table : path, frame, 2-D array or list of dicts
    methods : iterable of str, optional
        By default all, or the one that ``method`` names.
    shuffles, rows, noise : int, optional
        How many runs, how many random rows each gets, and how many columns of random numbers to add.
    review : int, optional
        Also simulate a review of this many rows with the first method, whose labels it learns as verdicts.
    **options
        Those of `Detector`, of which ``label`` is needed, and the files to write: ``report`` and ``plots``.

    Returns
    -------
    Comparison
        Its ``to_dict()`` is what ``--json`` prints. With ``review``, its attribute of that name holds the finds.
    """
    given = dict[str, Any](options)
    checked(given, EvaluateOptions)
    outputs, n_jobs = checked(taken(given, Reporting), Reporting), given.pop("n_jobs", None)
    if given.get("label") is None:
        raise OddrowError("evaluate needs known anomalies; name their column with --label")
    names = [methods] if isinstance(methods, str) else methods or ([given["method"]] if "method" in given else METHODS)
    first, *_ = contenders = _contenders(list(dict.fromkeys(names)), given)
    design = Design(shuffles, rows, noise, first.seed)
    with limit_threads(n_jobs):
        cells = loaded(table, first.reading)
        check_outputs(cells.paths, outputs)
        observer().prepared(training := prepare(cells, first))
        simulated = None if review is None else _simulated(training, first, review)
        comparison = compare(training, contenders, design)
        if "report" in outputs:
            from oddrow.report.findings import Findings
            from oddrow.report.page import write_report

            findings = Findings(cells.name, outputs.get("projection", "pca"), first.cut.tpr)
            findings.add(fit_detector(training, first).whole())
            write_report(findings, outputs["report"], observer().command, comparison)
            observer().wrote("the report", outputs["report"])
    if "plots" in outputs:
        from oddrow.report.plots.finds import finds
        from oddrow.report.scan_plots import comparison_plots

        write_plots(comparison_plots(comparison) | ({"review": finds(simulated)} if simulated else {}), outputs)
    return ReviewedComparison(**vars(comparison), review=simulated) if simulated else comparison


def _simulated(training: Training, options: FitOptions, n_verdicts: int) -> SimulatedReview:
    assert training.known is not None
    candidates = Candidates.of(fit_detector(training, options).detector, training.table)
    return simulate_review(candidates, training.known, n_verdicts)


def _contenders(names: list[str], given: dict[str, Any]) -> list[FitOptions]:
    """Each method gets the settings that it takes. One that none of them takes is left in, to be refused."""
    if given.get("threshold") is not None and len(names) > 1:
        raise OddrowError("each method scores on its own scale, so --threshold needs exactly one --method")
    takes = {name: set(METHODS[name].defaults if name in METHODS else ()) for name in names}
    wanted = set().union(*takes.values())
    return [FitOptions.of(given | dict.fromkeys(wanted - takes[name]) | {"method": name}) for name in names]
