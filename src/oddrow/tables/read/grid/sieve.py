"""Tells the records below a header from the rows that are none: blanks, repeated headers, prose and totals.

A row goes only if it is empty, repeats a header of words, or shows ``ENOUGH_SIGNS``; in doubt it stays. No verdict
depends on where a block ends: a row is judged by itself and the file's first rows, the last rows are held back until
the file ends, and sums come from a pass of their own, which a file without suspects never needs.
"""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl

from oddrow.tables.read.grid.looks import CODE, EMPTY, FIGURE, JUDGED_COLUMNS, as_text, is_value, kinds_of, spelled
from oddrow.tables.read.grid.signs import PROFILED_ROWS, Columns
from oddrow.tables.read.grid.sums import figures_of, find_subtotals, most_agree, tallies, weight_as_total
from oddrow.tables.table import Origin
from oddrow.text.escaping import quoted
from oddrow.text.plurals import counted

ENOUGH_SIGNS = 3  # a real record often has two: "pending" for its date, and an empty cell
_TAIL_ROWS = 50  # more than a statement's totals, legend and disclaimer take
_RECORD, _BLANK, _HEADER, _PROSE, _TOTAL = range(5)
_NOUNS = {
    _BLANK: ("empty line", ""),
    _HEADER: ("repeated header", ""),
    _PROSE: ("line of text", "lines of text"),
    _TOTAL: ("row of totals or notes", "rows of totals or notes"),
}


@dataclasses.dataclass
class Block:
    """Consecutive rows of a grid, records or not."""

    frame: pl.DataFrame
    first_line: int
    n_fields: np.ndarray  # that each row's line had
    may_span: bool = False  # whether a row takes one more line for each line break in its cells

    def __post_init__(self) -> None:
        self.verdicts, self.first_row = np.zeros(self.frame.height, np.uint8), 0

    @property
    def is_record(self) -> np.ndarray:
        return self.verdicts == _RECORD

    def records(self) -> pl.DataFrame:
        return self.frame.filter(self.is_record) if self.verdicts.any() else self.frame

    def lines(self) -> np.ndarray:
        """The line of the file, or row of the sheet, on which each row starts."""
        steps = np.ones(self.frame.height, np.int64)
        for cells in self.frame.select(pl.col(pl.String)) if self.may_span else ():
            steps += cells.str.count_matches("\n", literal=True).fill_null(0).to_numpy()
        return self.first_line + steps.cumsum() - steps

    def locator(self) -> Callable[[], np.ndarray]:
        """A function that gives the records' lines, and keeps nothing else alive."""
        block, is_record = Block(self.frame, self.first_line, self.n_fields[:0], self.may_span), self.is_record
        return lambda: block.lines()[is_record]


Rereading = Callable[[], Iterable[Block]]


class Sieve:
    def __init__(self, head: Block, origin: Origin) -> None:
        self.headers, self.keeps_all = origin.headers, origin.options.keep_all_rows
        self.columns = Columns(head.frame, head.n_fields)
        n_gaps = np.count_nonzero(np.diff(_blank_rows(head.frame.head(PROFILED_ROWS), 0)) > 1)
        self._is_double_spaced = np.bool(n_gaps > max(3, self.columns.head.height / 3))
        names = kinds_of(pl.DataFrame([self.headers[:JUDGED_COLUMNS]], orient="row"))[0]
        # Under the names 0,1,2 the row 0,1,2 is a record, and so is a lone column's name among other words.
        self._words = np.flatnonzero((names >= CODE) & (len(names) > 1 or is_value(self.columns.kinds)))
        self._subtotals: np.ndarray | None = None
        self._above_tail: np.ndarray | None = None

    def sift(self, blocks: Iterable[Block], again: Rereading) -> Iterator[Block]:
        """The blocks with their verdicts. ``again`` reads the same rows anew."""
        held: collections.deque[Block] = collections.deque()
        for block in self._without_subtotals(blocks, again):
            held.append(block)
            while sum(np.count_nonzero(one.is_record) for one in list(held)[1:]) > _TAIL_ROWS:
                yield held.popleft()
        if not self.keeps_all and any(one.is_record.any() for one in held):
            self._judge_tail(list(held), again)
        while held:
            yield held.popleft()

    def judge_alone(self, block: Block, verdict_above: int = _RECORD) -> np.ndarray:
        """Gives the verdicts that need no row but the one above, and returns the rows that may yet be subtotals."""
        frame, verdicts = block.frame, block.verdicts
        if frame.width > 1:  # in one column an empty line is an empty cell
            blank = _blank_rows(frame, 0)
            verdicts[blank[block.n_fields[blank] < 2] if self.keeps_all else blank] = _BLANK
        if self.keeps_all:
            return np.zeros(0, np.int64)
        if len(self._words) and (cells := frame.to_series(place := self._words[-1])).dtype == pl.String:
            for row in (cells == self.headers[place]).arg_true():
                if all(map(_spells, frame.row(row), self.headers)):
                    verdicts[row] = _HEADER
        sparse, uneven = self.columns.sparse_rows(frame), np.flatnonzero(block.n_fields != frame.width)
        uneven = uneven[~np.isin(block.n_fields[uneven], self.columns.usual_lengths)]
        rows = np.unique(np.concatenate([sparse, uneven, _blank_rows(frame, 1) if frame.width > 1 else uneven]))
        if len(rows := rows[verdicts[rows] == _RECORD]):
            follows_blank = (np.append(verdict_above, verdicts)[rows] == _BLANK) & ~self._is_double_spaced
            rows = rows[self.columns.signs(frame[rows], block.n_fields[rows], follows_blank, False) >= ENOUGH_SIGNS]
            verdicts[rows] = _prose_or_total(frame[rows])
        return sparse[verdicts[sparse] == _RECORD]

    def _each_alone(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, np.ndarray]]:
        done, above = 0, _RECORD
        for block in blocks:
            block.first_row, done = done, done + block.frame.height
            yield block, self.judge_alone(block, above)
            above = block.verdicts[-1] if len(block.verdicts) else above

    def _without_subtotals(self, blocks: Iterable[Block], again: Rereading) -> Iterator[Block]:
        for block, sparse in self._each_alone(blocks):
            if len(sparse):
                if self._subtotals is None:
                    self._subtotals = self._find_subtotals(again)
                block.verdicts[sparse[np.isin(block.first_row + sparse, self._subtotals)]] = _TOTAL
            yield block

    def _find_subtotals(self, again: Rereading) -> np.ndarray:
        columns, found, n_records = self.columns, [], 0
        sums = np.zeros((2, len(columns.summed), 1))
        for block, rows in self._each_alone(map(dataclasses.replace, again())):
            figures = figures_of(block.frame, columns.summed) * block.is_record
            running, counts = sums + figures.cumsum(axis=2), n_records + block.is_record.cumsum()
            says_total = columns.says_total(block.frame[rows])
            labels = np.where(says_total.any(axis=1), says_total.argmax(axis=1), -1)
            found.append((block.first_row + rows, figures[..., rows], running[..., rows], counts[rows], labels))
            sums = sums + figures.sum(axis=2, keepdims=True)
            n_records += int(block.is_record.sum())
        rows, *facts, labels = (np.concatenate(fact, axis=-1) for fact in zip(*found, strict=True))
        for family in labels >= 0, labels < 0:
            if (is_subtotal := find_subtotals(*(fact[..., family] for fact in (*facts, labels)))).any():
                break
        return rows[family][is_subtotal]

    def _judge_tail(self, held: list[Block], again: Rereading) -> None:
        """Walk up from the last row as far as one that is plainly a record."""
        columns, verdicts = self.columns, np.concatenate([block.verdicts for block in held])
        ends = np.cumsum([block.frame.height for block in held])
        rows = np.flatnonzero(verdicts == _RECORD)[-_TAIL_ROWS:]
        own = [
            rows[(rows >= end - len(block.frame)) & (rows < end)] - end for block, end in zip(held, ends, strict=True)
        ]
        tail = pl.concat(
            pl.DataFrame([*map(spelled, one.frame[:, :JUDGED_COLUMNS][at])]) for one, at in zip(held, own, strict=True)
        )
        n_fields = np.concatenate([block.n_fields[at] for block, at in zip(held, own, strict=True)])
        # One column's empty lines are cells, but those that follow its last cell only end the file.
        is_null = tail.to_series().is_null().to_numpy() if columns.width == 1 else np.zeros(len(rows), bool)
        n_blank = np.searchsorted(np.flatnonzero(verdicts == _BLANK), rows) + is_null.cumsum()
        follows_blank = (np.diff(n_blank, prepend=n_blank[0]) > 0) & ~self._is_double_spaced
        signs = columns.signs(tail, n_fields, follows_blank, are_last=True)
        if not (is_named := np.logical_or.reduce(columns.says_total(tail).T))[-1] and signs[-1] < 0:
            return
        figures = figures_of(tail, columns.summed)
        running = tallies(figures * (signs < ENOUGH_SIGNS)).cumsum(axis=3)
        first = held[0].first_row + rows[0]
        for row in range(len(rows) - 1, 0, -1):
            plain = max(np.flatnonzero(signs[:row] <= 0), default=0)
            # Summing a long file takes a pass, so a row must first stand out: by its signs, or by its size.
            towers = most_agree(figures[..., row], abs(figures[..., row]) > 0.999 * abs(figures[..., :row]).sum(axis=2))
            stands_out = is_named[row] or signs[row] > signs[: plain + 1].max(initial=0) or (towers and signs[row] >= 0)
            if signs[row] < ENOUGH_SIGNS and figures[..., row].any() and (stands_out or not first):
                above = self._tallies_above(first, again) if first else 0
                sums = (above + running[..., end] for end in range(plain, row))
                weight = max(weight_as_total(figures[..., row], one, is_named[row]) for one in sums)
                signs[row] = ENOUGH_SIGNS if is_named[row] and weight else signs[row] + weight
            if signs[row] >= ENOUGH_SIGNS or is_null[row]:
                verdicts[rows[row]] = _BLANK if is_null[row] else _prose_or_total(tail[row])[0]
            elif signs[row] <= 0 or columns.width == 1:
                break
        for block, end in zip(held, ends, strict=True):
            block.verdicts = verdicts[end - len(block.frame) : end]

    def _tallies_above(self, row: int, again: Rereading) -> np.ndarray:
        if self._above_tail is None:
            total = np.zeros((3, 2, len(self.columns.summed)))
            for block in self._without_subtotals(map(dataclasses.replace, again()), again):
                end = max(0, row - block.first_row)
                total += tallies(figures_of(block.frame[:end], self.columns.summed) * block.is_record[:end]).sum(axis=3)
            self._above_tail = total
        return self._above_tail


class LeftOut:
    """Counts the rows that one pass over a file leaves out, for its notes."""

    def __init__(self) -> None:
        self._counts: collections.Counter[int] = collections.Counter()
        self._first: dict[int, str] = {}

    def add(self, block: Block) -> None:
        for verdict in np.unique(block.verdicts[~block.is_record]).tolist():
            rows = np.flatnonzero(block.verdicts == verdict)
            self._counts[verdict] += len(rows)
            if verdict != _BLANK and verdict not in self._first:
                row = block.frame[rows[:1]]
                words = " ".join(as_text(row).filter(kinds_of(row)[0] > FIGURE))
                self._first[verdict] = f"line {block.lines()[rows[0]]}" + f": {quoted(words)}" * bool(words)

    def notes(self) -> list[str]:
        notes = []
        for verdict, count in sorted(self._counts.items()):
            first = f" ({'from ' * (count > 1)}{self._first[verdict]})" if verdict in self._first else ""
            remedy = "; --keep-all-rows keeps such rows" * (verdict in (_PROSE, _TOTAL))
            notes.append(f"skipped {counted(count, *_NOUNS[verdict])}{first}{remedy}")
        return notes


def _spells(cell: object, name: str) -> bool:
    """Whether a cell is a header's name, even if it has been parsed as a number."""
    return str("" if cell is None else cell).lstrip("\ufeff") in (name, f"{name}.0")


def _prose_or_total(rows: pl.DataFrame) -> np.ndarray:
    return np.where((kinds_of(rows) != EMPTY).sum(axis=1) > 1, _TOTAL, _PROSE)


def _blank_rows(frame: pl.DataFrame, first_column: int) -> np.ndarray:
    """The rows that hold nothing from that column on. Each column narrows them, so one often clears a clean table."""
    rows = None
    columns = frame.get_columns()[first_column:]
    for cells in sorted(columns, key=lambda cells: (cells.null_count(), cells.dtype == pl.String)):
        cells = cells if rows is None else cells.gather(rows)
        found = (cells.is_null() | (cells < "!") if cells.dtype == pl.String else cells.is_null()).arg_true()
        if cells.dtype == pl.String and len(found) > cells.null_count():
            found = found.filter(cells.gather(found).str.strip_chars().fill_null("") == "")
        if not len(rows := found if rows is None else rows.gather(found)):
            break
    return np.zeros(0, np.int64) if rows is None else rows.to_numpy().astype(np.int64)
