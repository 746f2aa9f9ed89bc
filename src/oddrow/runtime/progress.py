"""How long work tells whoever is listening what it is doing. With no listener, notes go to the ``oddrow`` logger."""

import contextlib
import logging
from collections.abc import Iterator
from contextvars import ContextVar


class Listener:
    """Receives notes and progress, on the thread that started the work. This base class ignores both."""

    def note(self, text: str) -> None:
        """Something the user should know, as one line."""

    def advance(self, task: str, done: int, total: int | None) -> None:
        """``done`` of the task's ``total`` units are finished; the total is None where it is unknown."""


class _Logged(Listener):
    def note(self, text: str) -> None:
        logging.getLogger("oddrow").warning("%s", text)


_DEFAULT = _Logged()
_listener: ContextVar[Listener] = ContextVar("listener", default=_DEFAULT)


def listener() -> Listener:
    """The listener of the calling thread."""
    return _listener.get()


@contextlib.contextmanager
def listening(new: Listener) -> Iterator[None]:
    """Send the notes and progress of this block to ``new``."""
    token = _listener.set(new)
    try:
        yield
    finally:
        _listener.reset(token)
