"""A list under review, and the thread that ranks it again whenever its verdicts change."""

import abc
import logging
import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from oddrow.errors import OddrowError
from oddrow.report.listing import ListColumn, Listing
from oddrow.review.marks import Content, Marks, Standing
from oddrow.review.store import Store
from oddrow.runtime.progress import Listener, listening
from oddrow.text.escaping import printable

MOST_ITEMS = 500  # on the page at once, since each is explained again after every verdict
_TIMES_AS_LARGE = 5  # a verdict on a bill that is a little high must not clear a slipped decimal point


class Alert(NamedTuple):
    """What is wrong with an item, and by how much."""

    fault: Hashable
    size: float = 0.0

    def is_like(self, other: "Alert") -> bool:
        low, high = sorted((self.size, other.size))
        return self.fault == other.fault and high <= _TIMES_AS_LARGE * low


@dataclass(frozen=True, eq=False)
class Order:
    """The items that have no verdict, best first."""

    items: list[int]
    listing: Listing
    alerts: Mapping[int, Alert]


class Queue(abc.ABC):
    noun: str
    size: int  # items are numbered from 0 to below this
    unlabelled: Sequence[str] = ()  # the list's columns whose cells need no name beside them

    def __init__(self, store: Store, content: Content) -> None:
        self.marks = Marks(store, self.noun, content)
        self.order = self.rank(self.marks.standing, learns=False)
        self.ranked_version = 0  # of the marks that the order has learned from
        self.problem = ""  # why it could not learn
        self._changed, self._is_closed = threading.Condition(), False
        self._thread = threading.Thread(target=self._keep_ranking, name="oddrow", daemon=True)

    @abc.abstractmethod
    def rank(self, standing: Standing, learns: bool) -> Order: ...

    @abc.abstractmethod
    def listed(self, items: list[int]) -> Listing:
        """These items as they were before any verdict."""

    @abc.abstractmethod
    def view(self, item: int) -> dict[str, Any]:
        """What the template that is named after the noun shows."""

    @abc.abstractmethod
    def money(self, items: Sequence[int]) -> str:
        """What these items add up to, in words."""

    @abc.abstractmethod
    def write_workbook(self, path: Path, command: str) -> None: ...

    def warm_up(self) -> None:  # noqa: B027
        """Do ahead of time what the first verdict would wait for."""

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._is_closed = True
        self.notice()

    def notice(self) -> None:
        """The marks may have changed."""
        with self._changed:
            self._changed.notify_all()

    def wait_until_ranked(self) -> None:
        version = self.marks.standing.version
        with self._changed:
            self._changed.notify_all()
            self._changed.wait_for(lambda: self.ranked_version >= version or self._is_closed)

    def like(self, item: int) -> list[int]:
        """The other listed items without a verdict that are the same alert as this one."""
        alerts, verdicts = self.order.alerts, self.marks.standing.verdicts
        if (own := alerts.get(item)) is None:
            return []
        return [other for other, one in alerts.items() if other != item and other not in verdicts and own.is_like(one)]

    def data(self, is_reviewed: bool) -> dict[str, Any]:
        """The list for the page's script: the queue, or the reviewed items with the latest first."""
        version, standing, order = self.ranked_version, self.marks.standing, self.order
        items, listing = order.items, order.listing
        if is_reviewed:
            items = list(standing.verdicts)[::-1][:MOST_ITEMS]
            listing = replace(self.listed(items), total=len(standing.verdicts))
        notes = [" ".join(standing.notes.get(item, "").split()) for item in items]
        own = ListColumn("Verdict", [""] * len(items), style="tag"), ListColumn("Note", notes, style="prose")
        return {
            **replace(listing, columns=[*listing.columns, *own]).data,
            "unlabelled": [*map(printable, self.unlabelled), "Verdict"],
            "ids": items,
            "ranked": version,
        }

    def _keep_ranking(self) -> None:
        """Verdicts that come while it works are learned together in the next round."""
        with listening(Listener()):
            ranked, is_warm = Standing(), False
            while not self._is_closed:
                standing = self.marks.standing
                try:
                    if standing.verdicts != ranked.verdicts:
                        self.order, self.problem, ranked = self.rank(standing, learns=True), "", standing
                    elif not is_warm:
                        self.ranked_version, is_warm = standing.version, True
                        self.warm_up()
                except Exception as error:  # verdicts can still be given and kept
                    if not isinstance(error, OddrowError):
                        logging.getLogger("oddrow").exception("Ranking again failed.")
                    self.order, self.problem, ranked = self.rank(standing, learns=False), str(error), standing
                with self._changed:
                    self.ranked_version = standing.version
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: self.marks.standing.version > self.ranked_version or self._is_closed)
