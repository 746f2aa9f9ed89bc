"""``oddrow demo``: write example transactions, scan them, and write the report."""

import hashlib
import itertools
import shlex
from pathlib import Path

from oddrow.cli import terminal
from oddrow.cli.parameters import Json, takes
from oddrow.cli.scan_command import run_and_print
from oddrow.errors import OddrowError
from oddrow.workflows.observer import observer

_FILES = ("transactions.csv", "ranked.csv", "report.html")
_RECEIPT = ".written-by-oddrow"  # the digests of the last demo's files, which the next one may replace
_COLUMNS = {"label": "is_fraud", "entity": "card_id", "time": "time"}


@takes()
def demo(as_json: Json = False) -> None:
    """Try oddrow on synthetic card transactions.

    Writes the transactions, the scored rows and a report into ./oddrow-demo/.
    """
    from oddrow.demo_data import demo_transactions
    from oddrow.tables.write.atomic import replacing

    folder = _free_folder()
    transactions, ranked, report = (folder / name for name in _FILES)
    options = {**_COLUMNS, "out": ranked, "report": report}
    words = itertools.chain.from_iterable((f"--{name}", str(value)) for name, value in options.items())
    observer().command = shlex.join(["oddrow", "scan", str(transactions), *words])
    try:
        with replacing(transactions) as temporary:
            demo_transactions().drop("fraud_kind").write_csv(temporary, datetime_format="%Y-%m-%d %H:%M:%S")
        terminal.note(f"Wrote synthetic card transactions, some of them planted frauds, to {transactions}")
        terminal.note(f"Running: {observer().command}")
        run_and_print(str(transactions), as_json, **options)
    finally:
        with replacing(folder / _RECEIPT) as temporary:
            temporary.write_text("\n".join(_digests(folder)))
    terminal.note("Open the report in a browser, then try a table of your own: oddrow scan FILE")


def _free_folder() -> Path:
    """./oddrow-demo, or a numbered sibling where the demo would replace a file that someone made or changed."""
    folder = Path("oddrow-demo")
    for number in itertools.count(2):
        if _is_free(folder):
            break
        terminal.note(f"Leaving {folder} alone, since it holds something that the demo did not write.")
        folder = Path(f"oddrow-demo-{number}")
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise OddrowError(
            f"cannot make {folder}: {error.strerror}; run the demo in a folder you can write to"
        ) from error
    return folder


def _is_free(folder: Path) -> bool:
    receipt = folder / _RECEIPT
    written = receipt.read_text().split() if receipt.is_file() else []
    return (folder.is_dir() or not folder.exists()) and all(digest in written for digest in _digests(folder))


def _digests(folder: Path) -> list[str]:
    return [hashlib.sha256(path.read_bytes()).hexdigest() for name in _FILES if (path := folder / name).is_file()]
