"""Where the review of one list stands: the store's actions, played over the items that this file has."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from oddrow.review.store import Action, Store
from oddrow.tables.read.verdicts import NOTE, VERDICT
from oddrow.text.cards import masked


class Content(Protocol):
    """Turns items, which are places in this run's list, into subjects that outlast it, and back."""

    def describe(self, items: Sequence[int], /) -> list[str]: ...

    def locate(self, subjects: Sequence[str], /) -> list[list[int]]: ...


@dataclass(frozen=True)
class Standing:
    """It never changes, so any thread may read it."""

    version: int = 0
    verdicts: dict[int, str] = field(default_factory=dict)  # by item, oldest first
    notes: dict[int, str] = field(default_factory=dict)
    actions: dict[int, int] = field(default_factory=dict)  # that gave each item its verdict
    n_elsewhere: int = 0  # verdicts on what this file does not have


class Marks:
    def __init__(self, store: Store, noun: str, content: Content) -> None:
        self._store, self._noun, self._content = store, noun, content
        self._located: dict[str, list[int]] = {}
        self._lock, self._others_version = threading.RLock(), -1
        self.standing = Standing()
        self.refresh()

    def refresh(self) -> Standing:
        """Take in what another process has written."""
        with self._lock:
            if (version := self._store.others_version()) != self._others_version:
                self._replay()
                self._others_version = version
            return self.standing

    def judge(self, items: Sequence[int], verdict: str, spared: Iterable[int] = ()) -> Action | None:
        """Give items a verdict, or with "" take theirs away. Those ``spared`` keep one that they already have."""
        with self._lock:
            kept = self.refresh().verdicts.keys() & set(spared)
            chosen = [item for item in dict.fromkeys(items) if item not in kept]
            return self._add(VERDICT, verdict, chosen) if chosen else None

    def annotate(self, item: int, note: str, was: str) -> str:
        """Replace the note that ``was`` there. If another tab has changed it since, both are kept."""
        with self._lock:
            present, note = self.refresh().notes.get(item, ""), masked(note.strip())
            if present != was and present not in note:
                note = f"{present}\n{note}".strip()
            if note != present:
                self._add(NOTE, note, [item])
            return note

    def undo(self, action: int) -> None:
        with self._lock:
            self._store.undo(action)
            self._replay()

    def _add(self, field: str, value: str, items: Sequence[int]) -> Action:
        action = self._store.add(self._noun, field, value, list(dict.fromkeys(self._content.describe(items))))
        self._play([action], self.standing)
        return action

    def _replay(self) -> None:
        actions = self._store.actions(self._noun)
        last = {subject: one.value for one in actions if one.field == VERDICT for subject in one.subjects}
        self._locate(actions)
        n_elsewhere = sum(bool(verdict) and not self._located[subject] for subject, verdict in last.items())
        self._play(actions, Standing(self.standing.version, n_elsewhere=n_elsewhere))

    def _locate(self, actions: Sequence[Action]) -> None:
        if new := list({subject for action in actions for subject in action.subjects}.difference(self._located)):
            self._located |= zip(new, self._content.locate(new), strict=True)

    def _play(self, actions: Sequence[Action], start: Standing) -> None:
        self._locate(actions)
        fields, given_by = {VERDICT: dict(start.verdicts), NOTE: dict(start.notes)}, dict(start.actions)
        for action in actions:
            own = fields[action.field]
            for item in (item for subject in action.subjects for item in self._located[subject]):
                own.pop(item, None)
                if action.value:
                    own[item] = action.value
                if action.field == VERDICT:
                    given_by[item] = action.id
        self.standing = Standing(start.version + 1, fields[VERDICT], fields[NOTE], given_by, start.n_elsewhere)
