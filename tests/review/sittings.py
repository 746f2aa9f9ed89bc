"""Reviews of small tables, driven through the page's own requests."""

import contextlib
import functools

import polars as pl

from oddrow.demo_ledger import demo_ledger
from oddrow.review.routes import create_app
from oddrow.review.serving import listening_socket, serving
from oddrow.review.session import Session
from oddrow.review.store import Store
from tests.report.scans import MARKUP, scanned

TOKEN, PORT = "open-sesame", 8123
CARD = "4111111111111111"


@functools.cache
def ledger():
    """The demo's ledger, with markup in a name and in a vendor, and a card number in a remark."""
    frame = demo_ledger(1200).with_columns(pl.col("vendor").replace("Fenn Maintenance", MARKUP))
    return frame.with_columns(pl.format(f"{CARD} {{}}", "invoice").alias(f"remark {MARKUP}"))


@functools.cache
def ledger_scan():
    return scanned(ledger().drop("planted"))


def planted(kind):
    return (ledger()["planted"] == kind).arg_true().to_list()


class Sitting:
    def __init__(self, session):
        self.session, self.client = session, create_app(session, TOKEN, PORT).test_client()

    def send(self, path, body=None, **options):
        options = {"base_url": f"http://127.0.0.1:{PORT}", "query_string": {"token": TOKEN}, **options}
        return self.client.open(path, method="GET" if body is None else "POST", json=body, **options)

    def ask(self, path, body=None, **query):
        response = self.send(path, body, query_string={"token": TOKEN, **query})
        assert response.status_code == 200, response.text
        return response.json if response.is_json else response.data

    def judge(self, items, verdict, noun="row", **more):
        return self.ask(f"/{noun}s/verdict", {"items": items, "verdict": verdict, **more})

    def verdicts(self, noun="row"):
        return {int(item): verdict for item, verdict in self.ask(f"/{noun}s/state")["verdicts"].items()}

    def order(self, noun="row"):
        self.session.queues[noun].wait_until_ranked()
        return self.ask(f"/{noun}s")["ids"]

    def cases(self):
        self.session.first_shown.set()
        self.session.auditing.join()
        return self.session.queues["case"].audit.frame


@contextlib.contextmanager
def sitting(scan, path, **options):
    with contextlib.closing(Store(path)) as store, Session(scan, store, **options) as session:
        yield Sitting(session)


@contextlib.contextmanager
def served(scan, path):
    """The same on a real port."""
    with (
        contextlib.closing(Store(path)) as store,
        serving(Session(scan, store), listening_socket(0)) as running,
        running.in_background(),
    ):
        yield running
