"""Turns a template that extends ``base.html`` into one page that needs no network."""

import base64
import functools
import hashlib
from typing import Any

import jinja2

from oddrow.report.plots.style import Picture, render
from oddrow.text.escaping import printable
from oddrow.text.formats import percent, typable
from oddrow.text.plurals import counted
from oddrow.version import VERSION

_SCRIPTS = ("list_query.js", "list_export.js", "list_view.js")


def render_page(template: str, **context: Any) -> bytes:
    """Every value is escaped. The ``text`` filter also masks card numbers, so users' text must pass through it."""
    return environment().get_template(template).render(context).encode()


def data_address(picture: Picture) -> str:
    """A picture as the ``src`` of an image."""
    return "data:image/svg+xml;base64," + base64.b64encode(render(picture, "svg")).decode()


@functools.cache
def environment(package: str = "oddrow.report", scripts: tuple[str, ...] = ()) -> jinja2.Environment:
    """For the report's templates and a ``package``'s own. Its ``scripts`` run after the list's."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("oddrow.report")])
    made = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {
        "counted": counted,
        "percent": percent,
        "text": printable,
        "typable": typable,
        "whole": "{:,}".format,
    }
    made.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":"), "allow_nan": False}
    script = "\n".join(loader.get_source(made, name)[0] for name in (*_SCRIPTS, *scripts))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    made.globals |= {"version": VERSION, "script": script, "script_hash": digest}
    return made
