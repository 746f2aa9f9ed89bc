"""The report of a scan: one HTML file that needs no network."""

from pathlib import Path
from typing import Any

from oddrow.evaluation.description import against_chance, outlook
from oddrow.methods.registry import METHODS
from oddrow.pipeline.comparison import Comparison
from oddrow.report.comparison_tables import best_first, comparison_tables, conditions, winner
from oddrow.report.findings import Findings
from oddrow.report.flag_groups import breakdowns, timelines
from oddrow.report.html import data_address, render_page
from oddrow.report.leading_reasons import leading_reasons
from oddrow.report.plots.alert_rate import draw_timeline
from oddrow.report.scan_listing import SUBJECT, ListedRows, Room
from oddrow.report.scan_plots import comparison_curves, curve_plots, projected, score_plots
from oddrow.report.treatments import treatments
from oddrow.tables.write.atomic import replacing

MAX_BYTES = 3_000_000  # so that it can be mailed
# The list gives up rows down to these, then columns and the ends of long cells. The last fits whatever they hold.
_ROOMS = (Room(1000, 250, 500), Room(1000, 60, 200), Room(1000, 30, 60), Room(1000, 6, 40), Room(1000, 6, 10))


def write_report(findings: Findings, path: str | Path, command: str, comparison: Comparison | None = None) -> None:
    """Write the report of a scan, and of a comparison of methods where there is one. ``command`` reproduces it."""
    page = render_report(findings, command, comparison)
    with replacing(path) as temporary:
        temporary.write_bytes(page)


def render_report(findings: Findings, command: str, comparison: Comparison | None = None) -> bytes:
    detector, evaluation = findings.detector, findings.evaluation
    context: dict[str, Any] = {
        "findings": findings,
        "source": Path(findings.source).name or findings.source,
        "detector": detector,
        "method": METHODS[detector.method].title,
        "rules": detector.rules,
        "treatments": treatments(detector.layout),
        "command": command,
        "evaluation": evaluation,
        "outlook": outlook,
        "winner": comparison and winner(comparison),
        "standing": evaluation and against_chance(evaluation),
        "comparison": comparison and (conditions(comparison), comparison_tables(comparison)),
    }
    if comparison and (best := best_first(comparison)[0]).evaluation:
        # Runs share their rows, so together they are no more evidence than one.
        context["standing"] = against_chance(best.evaluation, best.evaluations[0].confusion)
    if not findings.n_rows:
        return render_page("report.html", **context, rows=None, room=_ROOMS[0])
    listed = ListedRows(findings.top, detector)
    pictures = score_plots(findings, projected(findings))
    pictures |= comparison_curves(comparison) if comparison else curve_plots(findings)
    context |= {
        "drift": findings.drift(),
        "breakdowns": breakdowns(findings, listed.category_names),
        "timelines": [(line, data_address(draw_timeline(line))) for line in timelines(findings)],
        "pictures": {name: data_address(picture) for name, picture in pictures.items()},
    }
    room, *smaller = _ROOMS
    room = room._replace(rows=len(findings.top.facts))
    while True:
        rows = listed.listing(room, findings.n_flagged, bool(findings.labels.counts))
        reasons = leading_reasons(findings.top, room.rows)
        places = {column.name: place for place, column in enumerate(rows.columns) if column.is_cell}
        places = {name: places[own] for name, own in listed.own.items() if own in places}
        page = render_page(
            "report.html", **context, rows=rows, room=room, reasons=reasons, places=places, subject=SUBJECT
        )
        if len(page) < MAX_BYTES or not smaller:
            return page
        fewer = max(_ROOMS[0].rows, int(room.rows * 0.9 * MAX_BYTES / len(page)) // 100 * 100)
        room = room._replace(rows=fewer) if fewer < room.rows else smaller.pop(0)
