"""``oddrow demo``: write two synthetic tables, and show a scan, rules, cases and a review."""

import hashlib
import itertools
import shlex
from pathlib import Path
from typing import Any

from oddrow.cli import terminal
from oddrow.cli.parameters import Json, takes
from oddrow.cli.scan_command import run_and_print
from oddrow.errors import OddrowError
from oddrow.workflows.observer import observer

_FILES = ("transactions.csv", "ranked.csv", "report.html", "ledger.csv")
_RECEIPT = ".written-by-oddrow"  # the digests of the last demo's files, which the next one may replace
_COLUMNS = {"label": "is_fraud", "entity": "card_id", "time": "time"}
_SHOWN_CASES, _VERDICTS = 6, 40


@takes()
def demo(as_json: Json = False) -> None:
    """Try oddrow on synthetic card transactions and invoices.

    Writes both tables, the scored rows and a report into ./oddrow-demo/.
    """
    from oddrow.demo_data import demo_transactions
    from oddrow.demo_ledger import demo_ledger
    from oddrow.tables.write.atomic import replacing

    folder = _free_folder()
    transactions, ranked, report, ledger = (folder / name for name in _FILES)
    options = {**_COLUMNS, "out": ranked, "report": report}
    words = itertools.chain.from_iterable((f"--{name}", str(value)) for name, value in options.items())
    observer().command = shlex.join(["oddrow", "scan", str(transactions), *words])
    invoices = demo_ledger()
    try:
        with replacing(ledger) as temporary:
            invoices.drop("planted").write_csv(temporary, float_precision=2)
        with replacing(transactions) as temporary:
            demo_transactions().drop("fraud_kind").write_csv(temporary, datetime_format="%Y-%m-%d %H:%M:%S")
        terminal.note(f"Wrote synthetic card transactions, some of them planted frauds, to {transactions}")
        terminal.note(f"Running: {observer().command}")
        run_and_print(str(transactions), as_json, **options)
    finally:
        with replacing(folder / _RECEIPT) as temporary:
            temporary.write_text("\n".join(_digests(folder)))
    if not as_json:
        _show_ledger(ledger, (invoices["planted"] != "").to_numpy())
    terminal.note("")
    terminal.note(f"Next, open {report} in a browser.")
    terminal.note(f"Give the verdicts yourself:  oddrow review {ledger}")
    terminal.note("Or try a table of your own:  oddrow scan FILE")


def _show_ledger(path: Path, is_planted: Any) -> None:
    """The ledger's rules, its cases, and a review in which the planted answers stand in for an analyst."""
    from oddrow.cases.run import AuditOptions, run_audit
    from oddrow.cli.audit_command import print_cases
    from oddrow.feedback.learning import Candidates
    from oddrow.feedback.simulation import simulate_review
    from oddrow.tables.read.opening import read_table

    terminal.say()
    terminal.note(f"Wrote synthetic invoices, with planted errors and schemes, to {path}")
    audit = run_audit(read_table(path), AuditOptions())
    scan = audit.ledger.scan
    for line in f"Rules that oddrow scan finds in {path.name}:", *(f"  {rule}" for rule in scan.detector.rules), "":
        terminal.say(line)
    terminal.note(f"Running: oddrow audit {path}")
    print_cases(audit, _SHOWN_CASES, is_written=True)
    terminal.say()
    terminal.say(
        "Most of one vendor's overbilling looks ordinary. Here the planted answers stand in for your verdicts:"
    )
    terminal.say(str(simulate_review(Candidates.of_scan(scan), is_planted.astype("int8"), _VERDICTS)))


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
