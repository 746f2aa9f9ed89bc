"""Starts a review: claims the port and the file of verdicts, scans the table, and serves the page."""

import contextlib
import errno
import logging
import os
import secrets
import socket
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import waitress

from oddrow.api import Detector
from oddrow.cases.run import AuditOptions
from oddrow.detector.keywords import File
from oddrow.detector.result import Scan
from oddrow.errors import OddrowError
from oddrow.pipeline.datasets import loaded
from oddrow.pipeline.scanning import scan_table
from oddrow.pipeline.training import fit_detector, prepare
from oddrow.review.app import create_app
from oddrow.review.session import Session
from oddrow.review.store import Store
from oddrow.tables.table import ReadOptions, Table
from oddrow.tables.write.atomic import check_output
from oddrow.workflows.files import check_outputs
from oddrow.workflows.observer import observer
from oddrow.workflows.runs import saved_model

_LOOPBACK = "127.0.0.1"
_SWITCH_SECONDS = (
    0.0002  # a request lets go of the interpreter many times, and each time waits this long for the ranking
)
_AS_GUESSED = AuditOptions()


class Served(NamedTuple):
    address: str
    session: Session
    server: Any  # its run() answers requests until Ctrl-C


@contextlib.contextmanager
def review_file(
    file: str,
    *,
    model: File | None = None,
    verdicts: File | None = None,
    save: File | None = None,
    port: int = 0,
    ledger: AuditOptions = _AS_GUESSED,
    **options: Any,
) -> Iterator[Served]:
    """``options`` are those of `Detector`. What would stop the review is refused before the scan."""
    check_outputs([file, model, verdicts], {"save": save})
    with listening_socket(port) as listener:
        path = _beside(file) if verdicts is None else Path(verdicts).expanduser()
        if verdicts is not None:
            check_output(path, [file, *([model] if model else [])])
        is_new = not path.exists()
        with contextlib.closing(Store(path)) as store:
            try:
                scan = _scanned(file, model, options)
                for name in filter(None, (ledger.amount, ledger.time, ledger.document, *ledger.parties)):
                    scan.table.find(name)
            except BaseException:
                if is_new:
                    store.close()
                    path.unlink(missing_ok=True)
                raise
            ledger = replace(ledger, ignore=options.get("ignore", ()))
            session = Session(scan, store, ledger, None if save is None else Path(save), observer().command)
            with serving(session, listener) as served:
                yield served


def listening_socket(port: int) -> socket.socket:
    """On this machine alone. Port 0 is any free one."""
    if not 0 <= port < 2**16:
        raise OddrowError(f"--port must be from 1 to 65535, not {port}")
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({os.strerror(error.errno or 0)})"
        raise OddrowError(f"port {port} {cause}; choose another with --port, or leave that out") from error


@contextlib.contextmanager
def serving(session: Session, listener: socket.socket) -> Iterator[Served]:
    port, token, interval = listener.getsockname()[1], secrets.token_urlsafe(32), sys.getswitchinterval()
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request has to wait
    server = waitress.create_server(create_app(session, token, port), sockets=[listener], threads=8, ident="oddrow")
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        with session:
            yield Served(f"http://{_LOOPBACK}:{port}/?token={token}", session, server)
    finally:
        sys.setswitchinterval(interval)


def _beside(file: str) -> Path:
    path = Path(file).expanduser()
    if path.is_file() or path.is_dir():
        return Path(f"{path.resolve() if path.is_dir() else path}.review.sqlite")
    if file == "-" or path.exists() or any(mark in file for mark in ("*", "?", "[", "://")):
        raise OddrowError(
            "only a file or a folder has a place beside it for the verdicts; name one with --verdicts FILE"
        )
    raise OddrowError(f"{file} does not exist; check the path")


def _scanned(file: str, model: File | None, options: dict[str, Any]) -> Scan:
    if model is not None:
        fitted, reading, request = saved_model(model, dict(options))
        return scan_table(fitted, _loaded(file, reading), None, request)
    asked = Detector(**options).options
    training = prepare(_loaded(file, asked.reading), asked)
    observer().prepared(training)
    return fit_detector(training, asked).whole()


def _loaded(file: str, reading: ReadOptions) -> Table:
    table = loaded(file, reading, keep_text=True)
    if not table.n_rows:
        raise OddrowError(f"{table.name} has no rows to review")
    return table
