"""The column of known anomalies, read from a whole table or from a file's batches."""

import contextlib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.runtime.progress import listener
from oddrow.tables.cells.words import BLANKS, NO_VALUE, TRUTH, category_key, name_key
from oddrow.tables.table import Table
from oddrow.text.escaping import quoted

LOOKS_LIKE_LABEL = "looks like a label"
_TRUTH = TRUTH | {"1": 1.0, "0": 0.0}
_LABEL_NAME = re.compile(
    r"(is|was|known|confirmed)?(fraud|fraudulent|anomaly|anomalous|outlier|attack)(found|reported|flag|label|bool)?p?"
    r"|label|target|class"
)


def marked(table: Table, name: str, positive: object = None) -> np.ndarray:
    """1 for an anomaly, 0 for a normal row and -1 for an empty cell, as int8."""
    cells = table.column(table.find(name), merged=True)
    spellings = cells.drop_nulls().unique(maintain_order=True)
    keys = [category_key(cell) for cell in spellings]
    wanted = None if positive is None else category_key(positive)
    present = [key for key in dict.fromkeys(keys) if key not in (NO_VALUE if wanted is None else BLANKS)]
    listed = ", ".join(map(quoted, present[:6])) + (", ..." if len(present) > 6 else "")
    where = f"{table.name}, column {quoted(cells.name)}"
    if wanted is None:
        if not _TRUTH.keys() >= set(present):
            raise OddrowError(f"{where} holds {listed}; say which label marks an anomaly with --positive")
        meaning = {key: int(_TRUTH[key]) for key in present}
    else:
        meaning = {key: int(_TRUTH.get(key, key) == _TRUTH.get(wanted, wanted)) for key in present}
        # One label alone may be a day without fraud, and so may one batch of a file.
        if len(present) > 1 and table.is_whole and not any(meaning.values()):
            raise OddrowError(f"{where} never holds {quoted(positive)}; --positive must be one of {listed}")
    values = [meaning.get(key, -1) for key in keys]
    return cells.replace_strict(spellings, values, default=-1, return_dtype=pl.Int8).to_numpy()


class LabelColumn:
    """Reads 1 for an anomaly, 0 for a normal row and -1 for a row with no label.

    Unless the labels are ``needed``, a column that is absent or unreadable only means that there is no evaluation.
    """

    def __init__(self, name: str, positive: Any = None, needed: bool = True) -> None:
        self.name, self.positive, self.needed = name, positive, needed
        self._n_empty = 0
        self._only_anomalies: bool | None = None
        self._unreadable_from: int | None = None

    def read(self, table: Table) -> np.ndarray | None:
        """The labels of a table, or of each batch in turn."""
        if not table.first_row:
            self._n_empty = 0
        if self._unreadable_from is None:
            try:
                return self._read(table)
            except OddrowError as error:
                if self.needed:
                    raise
                self._unreadable_from = table.first_row
                if self.name in table.columns:
                    since = f" from row {table.first_row + 1:,} on" if table.first_row else ""
                    listener().note(f"Not evaluated{since}: {error}")
        return np.full(table.n_rows, -1, np.int8) if self._unreadable_from else None

    def announce(self) -> None:
        """Say what became of the empty cells, once every row has been read."""
        if self._n_empty and self._only_anomalies:
            listener().note(
                f"Column {self.name!r} marks only anomalies, so its {self._n_empty:,} empty cells count as normal."
            )
        elif self._n_empty:
            listener().note(
                f"{self._n_empty:,} rows have no label in {self.name!r}; they are scored, but not evaluated."
            )

    def _read(self, table: Table) -> np.ndarray:
        known = marked(table, self.name, self.positive)
        if not (n_empty := int(np.count_nonzero(known < 0))):
            return known
        self._n_empty += n_empty
        if self._only_anomalies is None:
            self._only_anomalies = not (known == 0).any() and self._file_marks_only_anomalies(table, known)
        return np.maximum(known, 0) if self._only_anomalies else known

    def _file_marks_only_anomalies(self, table: Table, known: np.ndarray) -> bool:
        """One batch cannot tell, so the file is searched as far as its first normal row."""
        any_anomaly = (known == 1).any()
        for part in () if table.is_whole else table.whole_file():
            labels = marked(Table(part, table.origin, whole=table.whole_file), self.name, self.positive)
            if (labels == 0).any():
                return False
            any_anomaly |= (labels == 1).any()
        return bool(any_anomaly)


def read_labels(table: Table, name: str, positive: Any = None) -> np.ndarray:
    """1 for an anomaly, 0 for a normal row, -1 for a row with no label."""
    column = LabelColumn(name, positive)
    known = column.read(table)
    assert known is not None
    if table.is_whole:  # a sample's count of empty cells would mislead
        column.announce()
    return known


def likely_labels(table: Table, named: Iterable[str]) -> list[str]:
    """The yes/no columns whose names say that they hold the answers, apart from those that the user has ``named``."""
    settled, found = set(map(table.find, named)), []
    if "anomaly_p" in table.columns:  # the flags of an earlier scan, which are left out under that description
        settled.add("is_anomaly")
    for name in table.columns:
        if _LABEL_NAME.fullmatch(re.sub(r"\W", "", name_key(name))) and name not in settled:
            with contextlib.suppress(OddrowError):  # it holds more than yes and no
                marked(table, name)
                found.append(name)
    return found
