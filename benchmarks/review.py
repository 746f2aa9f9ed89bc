"""How long the review page takes to start, to confirm a verdict and to rank again, over real HTTP.

    python -m benchmarks.review [--rows N] [--verdicts N]

The table is the demo's synthetic card transactions as a CSV file. It is a ledger too, so its cases are being looked for
while the first verdicts arrive. Verdicts follow the planted answers.
"""

import contextlib
import http.client
import json
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import polars as pl

from benchmarks.harness import duration, parser, print_header, print_row
from oddrow.demo_data import demo_transactions
from oddrow.review.serving import listening_socket, scanned, serving
from oddrow.review.session import Session
from oddrow.review.store import Store

TARGETS = {"ready": 1.0, "verdict": 0.1, "new order": 1.0, "undo": 0.1}
JOBS = {"plain": {}, "with history": {"entity": "card_id", "time": "time"}}


class Page:
    """Makes the requests that the page's script makes."""

    def __init__(self, address: str) -> None:
        self._address = urlsplit(address)
        self._connection = http.client.HTTPConnection(self._address.netloc)

    def ask(self, path: str, **body: Any) -> Any:
        sent = ("POST", json.dumps(body)) if body else ("GET", None)
        self._connection.request(
            sent[0], f"/{path}?{self._address.query}", sent[1], {"Content-Type": "application/json"}
        )
        response = self._connection.getresponse()
        text = response.read()
        assert response.status == 200, text
        return json.loads(text) if path else text

    def order_after(self, version: int) -> list[int]:
        while (state := self.ask("rows/state"))["ranked"] < version:
            time.sleep(0.05)
        assert not state["problem"], state["problem"]
        return self.ask("rows")["ids"]


def review(scan: Any, store: Store, is_fraud: pl.Series, n_verdicts: int, times: dict[str, list[float]]) -> None:
    @contextlib.contextmanager
    def timed(step: str):
        began = time.perf_counter()
        yield
        times[step].append(time.perf_counter() - began)

    with contextlib.ExitStack() as stack:
        with timed("ready"):
            served = stack.enter_context(serving(Session(scan, store), stack.enter_context(listening_socket(0))))
            stack.enter_context(served.in_background())
            page = Page(served.address)
            page.ask("")
            known, order = page.ask("rows/state")["verdicts"], page.ask("rows")["ids"]
            page.ask(f"rows/{order[0]}")
        assert len(known) == len(store.actions("row")), "a verdict was lost"
        for _ in range(n_verdicts):
            row, following = order[:2]
            with timed("new order"):
                with timed("verdict"):
                    answer = page.ask("rows/verdict", items=[row], verdict="confirmed" if is_fraud[row] else "fine")
                with timed("next item"):
                    page.ask(f"rows/{following}")
                order = page.order_after(answer["version"])
            assert row not in order
        with timed("undo"):
            answer = page.ask("rows/undo", action=answer["action"])
        assert row in page.order_after(answer["version"])
        served.session.auditing.join()
        assert not served.session.audit_problem, served.session.audit_problem


def run(n_rows: int, n_verdicts: int, options: dict[str, str]) -> dict[str, list[float]]:
    """A first sitting, and a second one that must find the first's verdicts again."""
    frame, times = demo_transactions(n_rows, max(60, n_rows // 300)), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Store(Path(folder, "verdicts.sqlite"))) as store:
        frame.drop("is_fraud", "fraud_kind").write_csv(path := Path(folder, "rows.csv"))
        scan = scanned(str(path), None, options)
        for _ in range(2):
            review(scan, store, frame["is_fraud"], n_verdicts // 2, times)
    return times


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=1_000_000)
    arguments.add_argument("--verdicts", type=int, default=30)
    asked = arguments.parse_args()
    print_header(f"{asked.rows:,} rows", "step", "median", "slowest", "target")
    for name, options in JOBS.items():
        if asked.only in name:
            run(5000, 4, options)  # compiles
            for step, times in run(asked.rows, max(2, asked.verdicts), options).items():
                target = duration(TARGETS[step]) if step in TARGETS else ""
                print_row(name, step, duration(statistics.median(times)), duration(max(times)), target)


if __name__ == "__main__":
    main()
