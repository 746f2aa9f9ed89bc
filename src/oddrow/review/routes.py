"""The page and the requests that it makes, as a Flask application."""

import io
import secrets
import tempfile
from pathlib import Path
from typing import Any

import flask
from werkzeug.exceptions import BadRequest, Forbidden, HTTPException, NotFound

from oddrow.errors import OddrowError
from oddrow.report.html import environment
from oddrow.review.queue import Queue
from oddrow.review.session import Session
from oddrow.review.tally import CONFIRMED, progress
from oddrow.tables.read.verdicts import CHOICES
from oddrow.text.escaping import printable

MOST_NOTE = 5000  # characters
_SCRIPTS = ("queue_view.js", "note_box.js", "review.js")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # the rest of the policy is in the page
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

pages = flask.Blueprint("review", __name__)


def create_app(session: Session, token: str, port: int) -> flask.Flask:
    """Only requests that name this machine and this port, and that carry the ``token``, are answered."""
    app = flask.Flask(__name__, static_folder=None)
    hosts = {name + ("" if port == 80 else f":{port}") for name in ("127.0.0.1", "localhost")}
    app.config.update(REVIEW=session, TOKEN=token, HOSTS=hosts, MAX_CONTENT_LENGTH=2**20)
    app.register_blueprint(pages)
    return app


def load_templates() -> None:
    for name in "review.html", "progress.html", "row.html", "item_parts.html", "base.html", "parts.html":
        environment("oddrow.review", _SCRIPTS).get_template(name)


def render(template: str, **context: Any) -> str:
    return environment("oddrow.review", _SCRIPTS).get_template(template).render(context)


@pages.before_app_request
def _guard() -> None:
    """The token is in the address and not in a cookie, which a browser would also send to every other local port."""
    request, config = flask.request, flask.current_app.config
    host = request.headers.get("Host", "").lower()
    if host not in config["HOSTS"] or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        raise Forbidden("This page answers only at the address that oddrow review printed.")
    if not secrets.compare_digest(request.args.get("token", "").encode(), config["TOKEN"].encode()):
        raise Forbidden("Open the whole address that oddrow review printed; it changes each time the command starts.")


@pages.after_app_request
def _add_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    return response


@pages.app_errorhandler(HTTPException)
@pages.app_errorhandler(OddrowError)
def _explain(error: HTTPException | OddrowError) -> flask.Response:
    text, status = (error.description, error.code) if isinstance(error, HTTPException) else (str(error), 409)
    return flask.Response(printable(text or ""), status, mimetype="text/plain")


@pages.get("/")
def page() -> str:
    session = _session()
    name = session.scan.table.name
    return render("review.html", session=session, source=Path(name).name or name, most_note=MOST_NOTE)


@pages.get("/<noun>s/state")
def state(noun: str) -> dict[str, Any]:
    """How the review stands. The verdicts come only if they have changed ``since`` that version."""
    session, queue = _session(), _queue(noun)
    standing = queue.marks.refresh()
    queue.notice()
    cases = session.queues.get("case")
    found = {
        "version": standing.version,
        "ranked": queue.ranked_version,
        "left": queue.size - len(standing.verdicts),
        "problem": printable(queue.problem),
        "cases": cases and cases.size - len(cases.marks.standing.verdicts),
        "caseProblem": printable(session.audit_problem),
    }
    if flask.request.args.get("since", type=int) != standing.version:
        money = queue.money([item for item, verdict in standing.verdicts.items() if verdict == CONFIRMED])
        tiles = render("progress.html", progress=progress(standing), money=money, queue=queue, standing=standing)
        found |= {"verdicts": standing.verdicts, "progress": tiles}
    return found


@pages.get("/<noun>s")
def items(noun: str) -> dict[str, Any]:
    return _queue(noun).data("reviewed" in flask.request.args)


@pages.get("/<noun>s/<int:item>")
def view(noun: str, item: int) -> dict[str, Any]:
    queue, rows = _queue(noun), _session().rows.marks.standing
    shown = queue.view(_items(queue, [item])[0])
    html = render(f"{noun}.html", **shown, item=item, row_verdicts=rows.verdicts)
    _session().first_shown.set()
    return {"html": html, "note": queue.marks.standing.notes.get(item, "")}


@pages.post("/<noun>s/verdict")
def judge(noun: str) -> dict[str, Any]:
    """The ``items`` get the verdict, and so do those of the ``group`` that another tab has not marked meanwhile."""
    queue = _queue(noun)
    chosen, group = _items(queue, _given("items", list)), _items(queue, _given("group", list, []))
    if (verdict := _given("verdict", str)) not in (*CHOICES, ""):
        raise BadRequest(f"A verdict is {', '.join(CHOICES)}, or empty.")
    action = queue.marks.judge([*chosen, *group], verdict, set(group).difference(chosen))
    marked = sum(one == action.id for one in queue.marks.standing.actions.values()) if action else 0
    return {"action": action and action.id, "marked": marked, **state(noun)}


@pages.post("/<noun>s/undo")
def undo(noun: str) -> dict[str, Any]:
    _queue(noun).marks.undo(_given("action", int))
    return state(noun)


@pages.post("/<noun>s/<int:item>/note")
def annotate(noun: str, item: int) -> dict[str, Any]:
    queue, note = _queue(noun), _given("note", str).encode(errors="replace").decode()
    if len(note) > MOST_NOTE:
        raise BadRequest(f"A note holds up to {MOST_NOTE:,} characters.")
    return {"note": queue.marks.annotate(_items(queue, [item])[0], note, _given("was", str, ""))}


@pages.get("/<noun>s/workbook")
def workbook(noun: str) -> flask.Response:
    with tempfile.TemporaryDirectory(prefix="oddrow-") as folder:
        _queue(noun).write_workbook(path := Path(folder, f"{noun}s.xlsx"), _session().command)
        return flask.send_file(io.BytesIO(path.read_bytes()), as_attachment=True, download_name=path.name)


@pages.post("/model")
def save() -> dict[str, Any]:
    path, n_verdicts = _session().save_model()
    return {"path": printable(str(path)), "verdicts": n_verdicts}


def _session() -> Session:
    return flask.current_app.config["REVIEW"]


def _queue(noun: str) -> Queue:
    if (queue := _session().queues.get(noun)) is None:
        raise NotFound("There is no such list.")
    return queue


def _given(name: str, kind: type, default: Any = None) -> Any:
    body = flask.request.get_json()
    value: Any = body.get(name, default) if isinstance(body, dict) else None
    if type(value) is not kind or (isinstance(value, int) and abs(value) >= 2**63):
        raise BadRequest(f"The request lacks a valid {name}.")
    return value


def _items(queue: Queue, given: list[Any]) -> list[int]:
    if not all(type(item) is int and 0 <= item < queue.size for item in given):
        raise NotFound(f"There is no such {queue.noun}.")
    return given
