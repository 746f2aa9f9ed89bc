"""What a workflow tells the command line as it goes, beyond the notes that every caller hears."""

from typing import TYPE_CHECKING

from oddrow.runtime.progress import Listener, listener

if TYPE_CHECKING:
    from oddrow.pipeline.training import Training


class Observer(Listener):
    """A listener that also hears of the steps. This base class ignores them: in Python they are no news."""

    command = ""  # that would repeat the work, for the report

    def prepared(self, training: "Training", suggests_audit: bool = True) -> None:
        """The columns have their roles, and the fit is about to start."""

    def wrote(self, what: str, path: object) -> None:
        """A file has been written."""


def observer() -> Observer:
    return own if isinstance(own := listener(), Observer) else Observer()
