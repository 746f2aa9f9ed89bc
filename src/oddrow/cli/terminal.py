"""What reaches the terminal. Results go to standard output, notes and progress to standard error.

Everything is printed as plain text with its control characters made visible, so nothing in a user's file can act on
the terminal.
"""

import json
import logging
import math
import shutil
import sys
from collections.abc import Collection, Sequence
from time import monotonic
from typing import Any, TextIO

from oddrow.runtime.progress import listener
from oddrow.text.cards import masked
from oddrow.text.escaping import printable
from oddrow.workflows.observer import Observer

_NARROWEST_WRAPPED = 24
_RULE_UNDER_HEADER = "    \n    \n -  \n    \n    \n    \n    \n    \n"  # as Rich draws a table's box
_QUIET_SECONDS = 0.5  # work shorter than this shows no progress
_REDRAW_SECONDS, _LOG_SECONDS = 0.1, 10.0


def say(text: str = "") -> None:
    """Print one line of the result."""
    _write(sys.stdout, printable(text))


def note(text: str) -> None:
    """Print one line that is not part of the result."""
    listener().note(text)


def complain(text: str) -> None:
    """Print one line on standard error, even under ``--quiet``."""
    _write(sys.stderr, printable(text))


def silence() -> None:
    """Print no more notes or progress."""
    if isinstance(own := listener(), TerminalListener):
        own.is_quiet = True
        logging.getLogger("oddrow").setLevel(logging.ERROR)


def _write(stream: TextIO, line: str) -> None:
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def print_json(result: Any) -> None:
    """Print strict JSON: NaN and infinity become null, and NumPy values plain ones."""
    print(json.dumps(_plain(result), indent=2, default=lambda value: masked(str(value))))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        return masked(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> None:
    """Print aligned columns; those numbered in ``right`` align to the right.

    On a terminal a last column of text wraps to fit. When piped, a row is always one line.
    """
    from rich.box import Box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    names, *lines = ([Text(printable(cell)) for cell in row] for row in (header, *rows))
    widths = [max(cell.cell_len for cell in column) for column in zip(names, *lines, strict=True)]
    others = sum(widths[:-1]) + 2 * (len(widths) - 1)
    if sys.stdout.isatty() and len(widths) - 1 not in right:
        widths[-1] = min(widths[-1], max(_NARROWEST_WRAPPED, shutil.get_terminal_size().columns - others))
    columns = (
        Column(name, justify="right" if place in right else "left", width=width, overflow="fold")
        for place, (name, width) in enumerate(zip(names, widths, strict=True))
    )
    table = Table(*columns, box=Box(_RULE_UNDER_HEADER), show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for line in lines:
        table.add_row(*line)
    for segments in Console(width=others + widths[-1] + 1).render_lines(table, pad=False):
        _write(sys.stdout, "".join(segment.text for segment in segments).rstrip())


class TerminalListener(Observer):
    """Prints notes as they come, and progress once a run has lasted a moment.

    On a terminal progress is a bar, which is then erased. In a log it is a new line now and then.
    """

    def __init__(self, command: str = "") -> None:
        self.command, self.is_quiet = command, False
        self._redraws = sys.stderr.isatty()
        self._due: float | None = None
        self._bar: Any = None

    def note(self, text: str) -> None:
        if not self.is_quiet:
            self.erase()
            sys.stdout.flush()  # keeps the order when both streams go to one place
            complain(text)

    def wrote(self, what: str, path: object) -> None:
        self.note(f"Wrote {what} to {path}")

    def prepared(self, training: Any, suggests_audit: bool = True) -> None:
        from oddrow.cli.role_notes import role_notes

        for line in () if self.is_quiet else role_notes(training, suggests_audit):
            self.note(line)

    def advance(self, task: str, done: int, total: int | None) -> None:
        if done == total or self.is_quiet:
            self.erase()
        elif self._due is None:
            self._due = monotonic() + (_QUIET_SECONDS if self._redraws else _LOG_SECONDS / 2)
        elif (now := monotonic()) >= self._due:
            self._due = now + (_REDRAW_SECONDS if self._redraws else _LOG_SECONDS)
            if self._redraws:
                self._draw(printable(task), done, total)
            else:
                self.note(f"{task}: {100 * done // total}%" if total else f"{task}: {done:,}")

    def erase(self) -> None:
        """Remove the progress bar, if one is showing."""
        if self._bar:
            self._bar.stop()
            self._bar = None

    def _draw(self, task: str, done: int, total: int | None) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        if not self._bar:
            columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
            undisturbed = {"auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False}
            self._bar = Progress(*columns, console=Console(stderr=True), transient=True, **dict[str, Any](undisturbed))
            self._bar.add_task(task)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=task, completed=done, total=total, refresh=True)
