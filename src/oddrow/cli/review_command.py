"""``oddrow review``: a local page to give verdicts in."""

import os
import sys
import threading
import webbrowser
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from oddrow.cli.parameters import File, option, takes
from oddrow.cli.scan_command import History
from oddrow.cli.terminal import note
from oddrow.detector.keywords import CutChoice, Options
from oddrow.text.plurals import counted

if TYPE_CHECKING:
    from oddrow.review.session import Session

_TIME = "The column of dates, which orders an entity's rows and a ledger's payments."


@takes("ignore", "roles", "entity", CutChoice, Options)
def review(
    file: File,
    model: Annotated[Path | None, option("MODEL", "Start from this model, such as last month's taught one.")] = None,
    history: History = None,
    save: Annotated[
        Path | None, option("MODEL", "Where the page saves the taught model. Default: beside FILE.")
    ] = None,
    verdicts: Annotated[Path | None, option("FILE", "Where verdicts are kept. Default: FILE.review.sqlite.")] = None,
    port: Annotated[int, option("N", "Listen on this port of 127.0.0.1. Default: any free one.")] = 0,
    no_browser: Annotated[bool, option("", "Only print the address.", "--no-browser")] = False,
    amount: Annotated[str | None, option("COL", "A ledger's column of amounts.")] = None,
    party: Annotated[list[str] | None, option("COL", "A ledger's vendors, cards or employees. Repeatable.")] = None,
    limit: Annotated[list[float] | None, option("AMOUNT", "A ledger's approval limit. Repeatable.")] = None,
    time: Annotated[str | None, option("COL", _TIME)] = None,
    **options: Any,
) -> None:
    """Review odd rows and cases in a page that learns from you.

    Mark each one confirmed, fine or unsure, and the rest are ranked again. Every verdict is kept beside the file, so
    you can stop with Ctrl-C and carry on later.
    """
    from oddrow.cases.run import AuditOptions
    from oddrow.cli.printing import headline
    from oddrow.pipeline.summary import Summary
    from oddrow.review.serving import review_file

    ledger = AuditOptions(amount, time, party or (), limits=limit or ())
    options |= {"time": time} if "entity" in options else {}
    options |= {"model": model, "history": history, "verdicts": verdicts, "save": save}
    with review_file(file, port=port, ledger=ledger, **options) as served:
        session, summary = served.session, Summary(0)
        summary.add(session.scan)
        for line in headline(summary), *(f"Warning: {sentence}." for sentence in summary.drift()):
            note(line)
        note(f"{_tally(session) or 'Verdicts'} kept in {session.store.path}")
        note("Review at this address, and press Ctrl-C here to stop:")
        print(served.address, flush=True)  # not through say(), which could take some of the token for a card number
        if not no_browser and _has_a_screen():
            threading.Thread(target=webbrowser.open, args=[served.address], daemon=True).start()
        served.server.run()
    note(f"Stopped. {_tally(session) or 'No verdicts'} kept in {session.store.path}")


def _tally(session: "Session") -> str:
    counts = Counter(one for queue in session.queues.values() for one in queue.marks.standing.verdicts.values())
    return f"{counted(counts.total(), 'verdict')} ({counts['confirmed']:,} confirmed)" if counts else ""


def _has_a_screen() -> bool:
    """Without one, as over SSH, Python would start a text browser in this terminal."""
    names = "BROWSER", "DISPLAY", "WAYLAND_DISPLAY"
    return sys.platform in ("win32", "darwin") or any(map(os.environ.get, names))
