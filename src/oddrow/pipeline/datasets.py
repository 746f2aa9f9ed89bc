"""A table of any size as the pipeline reads it: loaded, or streamed from its file. ``spark`` adds a third kind."""

import shutil
import tempfile
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from oddrow.columns.census import BatchCensus, Census
from oddrow.columns.labels import LabelColumn
from oddrow.columns.layout import Layout
from oddrow.columns.population import rows_that_fit
from oddrow.columns.sample import sample_rows
from oddrow.detector.options import FitOptions
from oddrow.errors import OddrowError
from oddrow.methods.registry import METHODS
from oddrow.pipeline.row_blocks import Block, Blocks, NotesOnly, StreamedBlocks
from oddrow.runtime.limits import require_polars_threads
from oddrow.runtime.progress import listener, listening
from oddrow.runtime.threads import in_background
from oddrow.tables.read.opening import is_location, open_source, read_table
from oddrow.tables.read.source import Source
from oddrow.tables.sizes import usable_memory
from oddrow.tables.table import ReadOptions, Table

LOADED_BYTES = 400 * 2**20  # a larger table is streamed; with the interpreter and passing copies this stays under 1 GB
_RESULT_BYTES = 100  # a row's score, flag, p-value and reason, and their working copies
_NEIGHBOUR_BYTES, _USUAL_NEIGHBOURS = 16, 20


class Dataset:
    """A loaded table, which is one batch. ``earlier`` holds rows that count as history but are not scored."""

    is_loaded = True

    def __init__(self, table: Table, earlier: Table | None = None) -> None:
        self._table, self._earlier = table, earlier

    def survey(self, options: FitOptions) -> tuple[Table, Census]:
        """What the columns' roles are guessed from: the table or a uniform sample, and counts over all of it."""
        return self._table, Census(self._table)

    def parsed(self, layout: Layout, labels: LabelColumn | None, n_rows: int = 0) -> Blocks:
        """Every row's values and label. Where ``n_rows`` is given, several passes will follow."""
        (table,) = self.batches(layout, labels)
        return Blocks(self.parse(table, layout, labels))

    def batches(self, layout: Layout, labels: LabelColumn | None) -> Iterator[Table]:
        yield self._table

    def parse(self, batch: Table, layout: Layout, labels: LabelColumn | None) -> Block:
        block = Block(layout.values(batch, self._earlier), labels.read(batch) if labels else None)
        if labels and self.is_loaded:
            labels.announce()
        return block


class StreamedFile(Dataset):
    """A file that is read in batches, each while the one before is worked on."""

    is_loaded = False

    def __init__(self, source: Source) -> None:
        self._source, self._earlier = source, None
        self._said: set[str] = set()

    def survey(self, options: FitOptions) -> tuple[Table, Census]:
        source, census = self._source, BatchCensus(options.roles)
        counted = (batch for batch in self._read_ahead("Surveying") if census.add(batch))
        n_rows = rows_that_fit(source.memory_estimate() / source.row_estimate())
        return sample_rows(source, n_rows, options.seed, counted), census

    def parsed(self, layout: Layout, labels: LabelColumn | None, n_rows: int = 0) -> Blocks:
        def read() -> Iterator[Block]:
            return (self.parse(batch, layout, labels) for batch in self.batches(layout, labels, "Reading"))

        # Reading the values back is many times quicker than parsing the file again, but must not fill the disk.
        if 0 < 8 * n_rows * len(layout.kinds) < shutil.disk_usage(tempfile.gettempdir()).free / 2:
            return StreamedBlocks.kept(read(), "the values")
        return StreamedBlocks(read)

    def batches(self, layout: Layout, labels: LabelColumn | None, verb: str = "Scoring") -> Iterator[Table]:
        yield from self._read_ahead(verb, layout.schema.plain_numbers(self._source.origin))
        if labels:
            with listening(self._saying_once()):
                labels.announce()

    def parse(self, batch: Table, layout: Layout, labels: LabelColumn | None) -> Block:
        with listening(self._saying_once()):
            return super().parse(batch, layout, labels)

    def _saying_once(self) -> NotesOnly:
        """Each pass over the file comes to the same notes."""
        outer = listener()

        def say(text: str) -> None:
            if text not in self._said:
                self._said.add(text)
                outer.note(text)

        return NotesOnly(say)

    def _read_ahead(self, verb: str, numbers: Collection[str] = ()) -> Iterator[Table]:
        """Notes and progress stay on the caller's thread."""
        batches, task, total = self._source.batches(numbers), f"{verb} {self._source.name}", self._source.row_estimate()
        heard: list[str] = []

        def read() -> Table | None:
            with listening(NotesOnly(heard.append)):
                return next(batches, None)

        pending = in_background(read)
        try:
            while (batch := pending.result()) is not None:
                pending = in_background(read)
                yield batch
                done = batch.first_row + batch.n_rows
                listener().advance(task, done, max(total, done + 1))  # the total is an estimate
        finally:
            pending.exception()  # waits, so that no thread is still reading when the caller goes on
        listener().advance(task, total, total)
        for text in heard:
            self._saying_once().note(text)


def has_history(history: Any) -> bool:
    """None gives no earlier rows, and an empty list says that there are none."""
    return not (history is None or (isinstance(history, list | tuple) and not history))


def opened(table: Any, reading: ReadOptions) -> Source | Table:
    """A file, of which only the start has been read, or a table that is already in memory."""
    require_polars_threads()
    if is_location(table):
        return open_source(table, reading)
    return table if isinstance(table, Source) else read_table(table, reading)


def loaded(table: Any, reading: ReadOptions, keep_text: bool = False) -> Table:
    """``keep_text`` saves a second reading when every cell will be written out again."""
    return read_table(opened(table, reading), keep_text=keep_text)


def loaded_whole(table: Any, reading: ReadOptions, work: str, remedy: str, keep_text: bool = False) -> Table:
    """The same, for ``work`` that is refused at once, with a ``remedy``, if the file cannot fit in memory."""
    source = opened(table, reading)
    _require_room([source] if isinstance(source, Source) else [], work, remedy)
    return read_table(source, keep_text=keep_text)


def for_fitting(table: Source | Table, options: FitOptions, keep_text: bool = False) -> Dataset:
    """A large file is streamed, unless the work needs all of its rows at once."""
    if isinstance(table, Source):
        if options.entity is not None:
            _require_room([table], "an entity's history", "leave out --entity, or use oddrow.spark")
        elif METHODS[options.method].needs_all_rows:
            neighbours = np.max(options.settings.get("k") or options.settings.get("min_samples") or _USUAL_NEIGHBOURS)
            remedy = "use --method auto or forest, or fit on fewer rows with --save and run `oddrow score` on the rest"
            _require_room([table], f"exact {options.method}", remedy, int(neighbours) * _NEIGHBOUR_BYTES)
        elif _loaded_bytes(table) > min(LOADED_BYTES, usable_memory() // 4):
            return StreamedFile(table)
    return Dataset(read_table(table, keep_text=keep_text))


def for_scoring(table: Source | Table, layout: Layout, earlier: Source | Table | None, keep_text: bool) -> Dataset:
    """A file is loaded only for an entity's history, which any row may belong to."""
    layout.check_history(earlier is not None)
    if isinstance(table, Source) and not layout.history:
        return StreamedFile(table)
    remedy = "score fewer days at a time, with the days before as --history, or use oddrow.spark"
    _require_room([one for one in (table, earlier) if isinstance(one, Source)], "an entity's history", remedy)
    return Dataset(read_table(table, keep_text=keep_text), None if earlier is None else read_table(earlier))


def _loaded_bytes(source: Source, row_bytes: int = 0) -> int:
    return source.memory_estimate() + source.row_estimate() * (_RESULT_BYTES + row_bytes)


def _require_room(sources: list[Source], work: str, remedy: str, row_bytes: int = 0) -> None:
    # The cells and values are counted twice, for the copies that parsing and sorting make.
    needed = sum(_loaded_bytes(source, row_bytes) + source.memory_estimate() for source in sources)
    if needed > (memory := usable_memory()):
        raise OddrowError(
            f"{work} needs all of {' and '.join(source.name for source in sources)} in memory, about "
            f"{needed / 1e9:,.1f} GB where there are {memory / 1e9:,.1f} GB; {remedy}"
        )
