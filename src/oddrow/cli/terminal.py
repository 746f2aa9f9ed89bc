"""What reaches the terminal. Results go to standard output, notes and progress to standard error.

Everything is printed as plain text with its control characters made visible, so nothing in a user's file can act on
the terminal.
"""

import itertools
import json
import math
import shlex
import shutil
import sys
from collections.abc import Collection, Sequence
from contextvars import ContextVar
from time import monotonic
from typing import Any, TextIO

from oddrow.runtime.progress import Listener
from oddrow.text.escaping import printable

_GAP = "  "
_NARROWEST_WRAPPED = 24
_QUIET_SECONDS = 0.5  # work shorter than this shows no progress
_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 10.0

arguments: ContextVar[Sequence[str]] = ContextVar("arguments", default=())


def command_line() -> str:
    """The running command, as it could be typed again."""
    return shlex.join(["oddrow", *arguments.get()])


def say(text: str = "") -> None:
    """Print one line of the result."""
    _write(sys.stdout, printable(text))


def note(text: str) -> None:
    """Print one line that is not part of the result."""
    sys.stdout.flush()  # keeps the order when both streams go to one place
    _write(sys.stderr, printable(text))


def _write(stream: TextIO, line: str) -> None:
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def print_json(result: Any) -> None:
    """Print strict JSON: NaN and infinity become null, and NumPy values plain ones."""
    print(json.dumps(_plain(result), indent=2, default=str))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> None:
    """Print aligned columns; those numbered in ``right`` align to the right.

    On a terminal a last column of text wraps to fit. When piped, a row is always one line.
    """
    from rich.cells import cell_len

    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    ends_in_text = len(widths) - 1 not in right
    wraps = ends_in_text and sys.stdout.isatty()
    indent = sum(widths[:-1]) + len(_GAP) * (len(widths) - 1)
    room = max(_NARROWEST_WRAPPED, shutil.get_terminal_size().columns - indent)
    if ends_in_text:
        lines[1][-1] = "-" * min(widths[-1], room)
    for line in lines:
        cells = []
        for index, (cell, width) in enumerate(zip(line, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            cells.append(padding + cell if index in right else cell + padding)
        pieces = _wrapped(line[-1], room) if wraps else cells[-1:]
        starts = itertools.chain(["".join(cell + _GAP for cell in cells[:-1])], itertools.repeat(" " * indent))
        for start, piece in zip(starts, pieces, strict=False):
            say((start + piece).rstrip())


def _wrapped(text: str, width: int) -> list[str]:
    from rich.console import Console
    from rich.text import Text

    return [line.plain for line in Text(text).wrap(Console(), width)]


class TerminalListener(Listener):
    """Prints notes as they come, and progress once a run has lasted a moment.

    On a terminal progress is one line, redrawn and then erased. In a log it is a new line now and then.
    """

    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty()
        self._due: float | None = None
        self._drawn = 0

    def note(self, text: str) -> None:
        self.erase()
        note(text)

    def advance(self, task: str, done: int, total: int | None) -> None:
        if done == total:
            self.erase()
        elif self._due is None:
            self._due = monotonic() + (_QUIET_SECONDS if self._redraws else _LOG_SECONDS / 2)
        elif (now := monotonic()) >= self._due:
            self._due = now + (_REDRAW_SECONDS if self._redraws else _LOG_SECONDS)
            line = printable(f"{task}: {100 * done // total}%" if total else f"{task}: {done:,}")
            if self._redraws:
                print(f"\r{line:<{self._drawn}}", end="", file=sys.stderr, flush=True)
                self._drawn = len(line)
            else:
                note(line)

    def erase(self) -> None:
        """Remove the progress line, if one is showing."""
        if self._drawn:
            print(f"\r{'':<{self._drawn}}\r", end="", file=sys.stderr, flush=True)
            self._drawn = 0
