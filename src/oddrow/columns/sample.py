"""A sample of a file that is too large to load, from which its columns get the roles that the whole would give."""

import numpy as np
import polars as pl

from oddrow.tables.cells.words import NO_VALUE, fold
from oddrow.tables.read.source import Source, compact
from oddrow.tables.table import Table

_MOST_SPELLINGS = 100  # a column with more different words is not one of numbers or times
_DIGIT = "[0-9]"


def sample_rows(source: Source, n_rows: int, seed: int) -> Table:
    """A uniform sample in file order, the same however the file divides into batches.

    It gains a row for each word, such as "pending", that it missed in a column of numbers or times.
    """
    random, words = np.random.default_rng(seed), _Words()
    parts: list[pl.DataFrame] = []
    draws, numbers, bar = np.zeros(0), np.zeros(0, np.int64), 1.0

    def keep_lowest() -> None:
        nonlocal parts, draws, numbers, bar
        kept = np.sort(np.argsort(draws)[:n_rows])
        parts, draws, numbers = [compact(pl.concat(parts)[kept])], draws[kept], numbers[kept]
        bar = draws.max() if len(draws) == n_rows else 1.0

    for batch in source.batches():
        words.add(batch)
        drawn = random.random(batch.n_rows)
        rows = np.flatnonzero(drawn < bar)
        parts.append(compact(batch.frame[rows]))
        draws, numbers = np.append(draws, drawn[rows]), np.append(numbers, rows + batch.first_row)
        if len(draws) > 1.5 * n_rows:
            keep_lowest()
    keep_lowest()
    frame = parts[0]
    if missed := words.missed_by(frame):
        numbers = np.append(numbers, list(missed))
        frame, numbers = pl.concat([frame, *missed.values()])[np.argsort(numbers)], np.sort(numbers)
    return source.table_type(frame, source.origin, row_numbers=numbers, whole=source.frames)


class _Words:
    """The cells without a digit, and the first row that holds each, in the text columns that have few of them."""

    def __init__(self) -> None:
        self._first: dict[str, dict[str, int]] = {}
        self._rows: dict[int, tuple[pl.DataFrame, int]] = {}
        self._wordy: set[str] = set()

    def add(self, batch: Table) -> None:
        text = batch.frame.select(pl.selectors.string() - pl.selectors.by_name(self._wordy))
        if not text.width:
            return
        names, cells = text.columns, pl.concat(text.get_columns())
        at = (~cells.str.contains(_DIGIT)).arg_true()
        found = pl.DataFrame({"place": at // text.height, "row": at % text.height, "word": cells[at]})
        found = found.unique(["place", "word"], keep="first", maintain_order=True)
        new = set()
        for place, row, word in found.group_by("place").head(_MOST_SPELLINGS + 1).iter_rows():
            first = self._first.setdefault(names[place], {})
            if word not in first:
                first[word] = batch.first_row + row
                if fold(word) not in NO_VALUE:
                    new.add(row)
        if new:
            kept = compact(batch.frame[sorted(new)])
            self._rows |= {batch.first_row + row: (kept, place) for place, row in enumerate(sorted(new))}
        self._wordy = {name for name, first in self._first.items() if len(first) > _MOST_SPELLINGS}

    def missed_by(self, sample: pl.DataFrame) -> dict[int, pl.DataFrame]:
        """By their numbers, the rows that show the words which ``sample`` lacks among its numbers and times."""
        missed: set[int] = set()
        for name, first in self._first.items():
            if name not in self._wordy and (has_digit := sample[name].str.contains(_DIGIT)).any():
                seen = set(sample[name].filter(~has_digit).unique())
                missed.update(row for word, row in first.items() if word not in seen and fold(word) not in NO_VALUE)
        return {row: kept[place] for row, (kept, place) in self._rows.items() if row in missed}
