"""Reviewed rows and their verdicts, in whichever form a caller has them."""

from typing import Any

import numpy as np

from oddrow.columns.labels import read_labels
from oddrow.detector.fitted import FittedDetector
from oddrow.errors import OddrowError
from oddrow.feedback.worklist import as_scanned
from oddrow.pipeline.datasets import loaded
from oddrow.tables.cells.words import name_key
from oddrow.tables.read.verdicts import Reviewed, parse_verdicts, read_reviewed, unknown_verdict
from oddrow.tables.table import ReadOptions
from oddrow.text.escaping import quoted
from oddrow.text.plurals import counted


def reviewed_rows(detector: FittedDetector, rows: Any, verdicts: Any, reading: ReadOptions) -> Reviewed:
    """``verdicts`` is the name of a column, or one verdict for each row."""
    if not isinstance(verdicts, str):
        return _with_verdicts(rows, verdicts, reading)
    if detector.positive is not None and name_key(verdicts) == name_key(detector.label):
        return Reviewed(table := loaded(rows, reading), read_labels(table, verdicts, detector.positive))
    sheet, known = read_reviewed(rows, verdicts, reading)
    if (table := as_scanned(sheet)) is sheet and name_key(verdicts) in map(name_key, detector.inputs):
        raise OddrowError(
            f"the model scores rows by their column {quoted(verdicts)}, so that cannot hold the verdicts; "
            "fit again with it as --label, or put the verdicts in another column"
        )
    return Reviewed(table, known)


def _with_verdicts(rows: Any, verdicts: Any, reading: ReadOptions) -> Reviewed:
    table = loaded(rows, reading)
    given = loaded({"verdicts": np.atleast_1d(np.asarray(verdicts, object)).ravel().tolist()}, ReadOptions())
    if given.n_rows != table.n_rows:
        raise OddrowError(
            f"got {counted(given.n_rows, 'verdict')} for {counted(table.n_rows, 'row')}; give one for each"
        )
    known, unknown = parse_verdicts(cells := given.column("verdicts"))
    if unknown is not None:
        raise unknown_verdict(f"verdicts[{unknown}]", cells[unknown])
    return Reviewed(as_scanned(table), known)
