"""``oddrow learn``: a model file and reviewed tables in, a taught model's file out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from oddrow.api import load
from oddrow.detector.keywords import File
from oddrow.detector.storage.model_file import save_model
from oddrow.feedback.cross_validation import Learning, cross_validate
from oddrow.feedback.learning import learn
from oddrow.feedback.reviewed import reviewed_rows
from oddrow.pipeline.datasets import loaded
from oddrow.tables.table import ReadOptions
from oddrow.workflows.files import check_outputs
from oddrow.workflows.observer import observer


def learn_files(
    model: File, reviewed: Sequence[File], save: File, verdict: str, history: File | None, **options: Any
) -> Learning:
    """Each file is one round of verdicts. ``options`` say how to read them."""
    check_outputs([model, *reviewed, history], {"save": save})
    detector, reading = load(model).fitted_, ReadOptions(**options)
    earlier = None if history is None else loaded(history, replace(reading, query=None))
    inputs = earlier.paths if earlier else ()
    for file in reviewed:
        table, verdicts = reviewed_rows(detector, file, verdict, reading)
        detector = learn(detector, table, verdicts, earlier)
        inputs += table.paths
    learning = cross_validate(detector)
    save_model(detector, save, inputs)
    observer().wrote("the taught model", save)
    return learning
