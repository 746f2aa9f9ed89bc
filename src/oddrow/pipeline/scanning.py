"""Scores a table batch by batch. A row's score does not depend on its batch, so together they equal the whole."""

from collections.abc import Iterator
from dataclasses import dataclass

from oddrow.columns.labels import LabelColumn
from oddrow.detector.fitted import FittedDetector
from oddrow.detector.result import Scan
from oddrow.detector.threshold import Cut, CutRequest
from oddrow.methods.model import Model
from oddrow.pipeline.datasets import Dataset
from oddrow.pipeline.ranks import find_cut
from oddrow.pipeline.row_blocks import Block, Blocks, NotesOnly
from oddrow.runtime.progress import listener, listening
from oddrow.tables.table import Table

_NO_REQUEST = CutRequest()


@dataclass(frozen=True, eq=False)
class Scans:
    """The scan of each batch in order, all under one cut. What an earlier pass has kept is not worked out again."""

    detector: FittedDetector
    data: Dataset
    labels: LabelColumn | None
    cut: Cut
    parsed: Blocks | None = None
    scored: Blocks | None = None
    is_training: bool = False

    def __iter__(self) -> Iterator[Scan]:
        detector, data, labels = self.detector, self.data, self.labels
        parsed, scored = (iter(blocks) if blocks and blocks.is_kept else None for blocks in (self.parsed, self.scored))
        for batch in data.batches(detector.layout, labels):
            with listening(listener() if data.is_loaded else NotesOnly()):
                block = next(parsed) if parsed else data.parse(batch, detector.layout, labels)
                readable = block.readable
                scores = next(scored).numbers if scored else detector.model.score(readable.values)
            scores = readable.flagged(scores.copy() if len(readable.rows) else scores, self.cut.threshold)
            yield Scan(detector, batch, block.numbers, scores, self.cut, block.known, self.is_training)

    def whole(self) -> Scan:
        """The one scan of a loaded table."""
        (scan,) = self
        return scan


def score_blocks(parsed: Blocks, model: Model) -> Blocks:
    return parsed.map(lambda block: Block(model.score(block.readable.values), block.known))


def scan_dataset(
    detector: FittedDetector, data: Dataset, request: CutRequest = _NO_REQUEST, labels: LabelColumn | None = None
) -> Scans:
    """Score a table as new rows, under the detector's own cut unless another is requested."""
    if not request.needs_ranks:
        return Scans(detector, data, labels, request.fixed(detector.cut))
    if request.tpr and labels is None and detector.label is not None:
        labels = LabelColumn(detector.label, detector.positive)
    parsed = data.parsed(detector.layout, labels)
    scored = score_blocks(parsed, detector.model)
    return Scans(detector, data, labels, find_cut(request, scored), parsed, scored)


def scan_table(
    detector: FittedDetector, table: Table, history: Table | None = None, cut: CutRequest = _NO_REQUEST
) -> Scan:
    """The same for a loaded table."""
    return scan_dataset(detector, Dataset(table, history), cut).whole()
