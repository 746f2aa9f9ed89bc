"""The ``oddrow`` command: its subcommands, and how each way of ending is reported."""

import atexit
import contextlib
import functools
import gc
import logging
import os
import shlex
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

import oddrow
from oddrow.cli import terminal
from oddrow.cli.audit_command import audit
from oddrow.cli.demo_command import demo
from oddrow.cli.evaluate_command import evaluate
from oddrow.cli.explain_command import explain
from oddrow.cli.export_command import export
from oddrow.cli.learn_command import learn
from oddrow.cli.review_command import review
from oddrow.cli.scan_command import scan, score
from oddrow.cli.sweep_command import sweep
from oddrow.errors import OddrowError
from oddrow.runtime.progress import listening
from oddrow.text.credentials import scrubbed, without_secrets
from oddrow.text.escaping import printable

_MISTAKE = 2
_FAILURE = 1
_INTERRUPTED = 128 + signal.SIGINT

app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. Without ``arguments`` it is this process's own command."""
    if arguments is None:
        _collect_garbage_rarely()
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    _stand_in_for_closed_streams()
    listener = terminal.TerminalListener(shlex.join(["oddrow", *map(printable, map(without_secrets, arguments))]))
    fail = functools.partial(_fail, listener, arguments)
    level = (log := logging.getLogger("oddrow")).level
    try:
        with listening(listener), _unwinding_on_sigterm():
            status = typer.main.get_command(app).main(arguments, "oddrow", standalone_mode=False) or 0
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python's last flush must find somewhere to write.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _FAILURE
    except OddrowError as error:
        return fail(str(error), _MISTAKE)
    except typer.TyperException as error:
        return fail(f"{error.format_message()} (--help lists the options)", _MISTAKE)
    except OSError as error:
        return fail(str(error), _FAILURE)
    except MemoryError:
        return fail("out of memory; use fewer rows or columns", _FAILURE)
    finally:
        listener.erase()
        log.setLevel(level)
    if status == _INTERRUPTED:
        terminal.complain("oddrow: interrupted")
    return status


def _stand_in_for_closed_streams() -> None:
    """Python gives None for a stream that the shell closed. What would have been printed to it is dropped."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115


@contextlib.contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """Let ``kill`` and a job scheduler end the run as an exception does, which removes any half-written draft."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield


def _collect_garbage_rarely() -> None:
    # Importing Numba and Polars makes many objects and no garbage, and the exit need not search them either.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _fail(listener: terminal.TerminalListener, arguments: list[str], message: str, status: int) -> int:
    listener.erase()
    message = functools.reduce(scrubbed, arguments, message)
    terminal.complain(f"oddrow: error: {message}")
    return status


def _print_version(asked: bool) -> None:
    if asked:
        terminal.say(f"oddrow {oddrow.__version__}")
        raise typer.Exit


@app.callback()
def _oddrow(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Find the odd rows in a table, and say why.

    Start with `oddrow demo`, then `oddrow scan FILE` on a table of your own.
    """


for _command in demo, scan, audit, score, learn, review, explain, evaluate, sweep, export:
    app.command()(_command)
