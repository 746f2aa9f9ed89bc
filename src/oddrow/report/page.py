"""The report: one HTML file that needs no network."""

import base64
import hashlib
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from oddrow import __version__
from oddrow.evaluation.description import outlook
from oddrow.methods.registry import METHODS
from oddrow.report.comparison_tables import comparison_tables, conditions
from oddrow.report.findings import Findings
from oddrow.report.listing import Detail, build_listing, leading_reasons
from oddrow.report.plots.style import Panels, render
from oddrow.report.plots.timeline import draw_timeline
from oddrow.report.rates import breakdowns, timelines
from oddrow.report.scan_plots import comparison_curves, curve_plots, projected, score_plots
from oddrow.report.treatments import treatments
from oddrow.tables.write.atomic import replacing
from oddrow.text.escaping import printable
from oddrow.text.formats import percent, score_text, typable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from oddrow.pipeline.comparison import Comparison

MAX_BYTES = 3_000_000
# The first of these under which the page fits is used. The last fits whatever the cells hold.
_DETAILS = (Detail(60, 200), Detail(40, 80), Detail(15, 60), Detail(5, 40), Detail(5, 10))


def write_report(findings: Findings, path: str | Path, command: str, comparison: "Comparison | None" = None) -> None:
    """Write the report of a scan, and of a comparison of methods where there is one. ``command`` reproduces it."""
    page = render_report(findings, command, comparison)
    with replacing(path) as temporary:
        temporary.write_bytes(page)


def render_report(findings: Findings, command: str, comparison: "Comparison | None" = None) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("oddrow.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "outlook": outlook,
        "typable": typable,
        "whole": "{:,}".format,
        "text": printable,
        "score": score_text,
    }
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    script = resources.files("oddrow.report").joinpath("templates/report.js").read_text("utf-8")
    context: dict[str, Any] = {
        "findings": findings,
        "source": Path(findings.source).name or findings.source,
        "detector": findings.detector,
        "method": METHODS[findings.detector.method].title,
        "treatments": treatments(findings.detector.schema),
        "command": command,
        "version": __version__,
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "comparison": comparison and (conditions(comparison), comparison_tables(comparison)),
        "evaluation": findings.evaluation,
    }
    if findings.n_rows:
        pictures = score_plots(findings, projected(findings))
        pictures |= comparison_curves(comparison) if comparison else curve_plots(findings)
        context |= {
            "reasons": leading_reasons(findings),
            "drift": findings.drift(),
            "breakdowns": breakdowns(findings),
            "timelines": [(line, _data_address(draw_timeline(line))) for line in timelines(findings)],
            "pictures": {name: _data_address(picture) for name, picture in pictures.items()},
        }
    template = environment.get_template("report.html")
    for detail in _DETAILS:
        listing = build_listing(findings, detail) if findings.n_rows else None
        page = template.render(context, listing=listing, detail=detail).encode()
        if len(page) < MAX_BYTES:
            break
    return page


def _data_address(picture: "Axes | Panels") -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(render(picture, "svg")).decode()
