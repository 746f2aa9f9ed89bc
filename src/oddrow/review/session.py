"""One review: a scanned table, its queues, and where their verdicts are kept."""

import itertools
import logging
import threading
from pathlib import Path
from typing import Any, Self

from oddrow.cases.hints import looks_like_ledger
from oddrow.cases.run import AuditOptions, audit_scan
from oddrow.detector.result import Scan
from oddrow.detector.storage.model_file import save_model
from oddrow.errors import OddrowError
from oddrow.review.case_queue import CaseQueue
from oddrow.review.queue import Queue
from oddrow.review.row_queue import RowQueue
from oddrow.review.store import Store
from oddrow.runtime.progress import Listener, listening

_AS_GUESSED = AuditOptions()
_HEAD_START = 1.0  # seconds in which the page has the processor to itself, until it shows its first item


class Session:
    """Rows can be reviewed at once. A ledger's cases take longer to find, and join ``queues`` when they are there."""

    def __init__(
        self, scan: Scan, store: Store, ledger: AuditOptions = _AS_GUESSED, save: Path | None = None, command: str = ""
    ) -> None:
        self.scan, self.store, self.command, self._ledger, self._save = scan, store, command, ledger, save
        self.rows = RowQueue(scan, store)
        self.queues: dict[str, Queue] = {self.rows.noun: self.rows}
        has_parties = scan.detector.layout.history is not None and self.rows.around.money is not None
        is_named = bool(ledger.amount or ledger.parties or ledger.limits)
        self.is_ledger = is_named or has_parties or looks_like_ledger(scan.detector.schema)
        self.audit_problem = ""
        self._saving, self._is_closed = threading.Lock(), False
        self.first_shown = threading.Event()
        self.auditing = threading.Thread(target=self._audit, name="oddrow", daemon=True)

    def __enter__(self) -> Self:
        self.rows.start()
        self.auditing.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._is_closed = True
        for queue in list(self.queues.values()):
            queue.close()

    def _audit(self) -> None:
        if not self.is_ledger:
            return
        self.first_shown.wait(_HEAD_START)
        try:
            with listening(Listener()):
                cases = CaseQueue(audit_scan(self.scan, self._ledger), self.rows.around, self.store)
        except Exception as error:  # the rows can still be reviewed
            if not isinstance(error, OddrowError):
                logging.getLogger("oddrow").exception("Looking for cases failed.")
            self.audit_problem = str(error)
            return
        self.queues = {**self.queues, cases.noun: cases}
        cases.start()
        if self._is_closed:
            cases.close()

    def save_model(self) -> tuple[Path, int]:
        """Write the model that has learned every verdict so far. Gives its path, and how many verdicts it knows."""
        self.rows.wait_until_ranked()
        if self.rows.problem:
            raise OddrowError(self.rows.problem)
        with self._saving:
            self._save, detector = self._save or self._free_path(), self.rows.taught.detector
            save_model(detector, self._save, (*self.scan.table.paths, self.store.path))
            return self._save, detector.n_verdicts

    def _free_path(self) -> Path:
        """Beside the verdicts, under a name that no earlier model has."""
        stem = self.store.path.name.split(".")[0] or "model"
        names = (f"{stem}-taught{f'-{number}' * (number > 1)}.oddrow" for number in itertools.count(1))
        return next(path for name in names if not (path := self.store.path.with_name(name)).exists())
