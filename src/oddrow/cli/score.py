"""``oddrow score``: score a table with a saved model."""

from typing import Annotated

from oddrow.cli.options import CutOptions, File, FileOptions, Label, ModelFile, Positive, option
from oddrow.cli.outputs import OutputOptions
from oddrow.cli.terminal import note
from oddrow.errors import OddrowError


def score(
    model: ModelFile,
    file: File,
    *,
    output: OutputOptions,
    history: Annotated[str | None, option("FILE", "Earlier rows, for a model fitted with --entity and --time.")] = None,
    cut: CutOptions,
    label: Label = None,
    positive: Positive = None,
    files: FileOptions,
) -> None:
    """Score new rows with a saved model.

    Columns are matched by name. Rows are flagged by the model's own threshold, unless --top, --rate, --tpr or
    --threshold sets one for this file.
    """
    from oddrow.columns.labels import LabelColumn
    from oddrow.detector.storage.model_file import load_model
    from oddrow.pipeline.streaming import score_source
    from oddrow.tables.read.opening import open_source

    request = cut.request
    output.check([model, file, history])
    detector = load_model(model)
    detector.layout.check_history(history is not None)
    if detector.layout.history and history is None:
        note(f"Each {detector.layout.history.entity} starts with no history; --history FILE supplies earlier rows.")
    name, needs_labels = label or detector.label, (label, positive, cut.tpr) != (None, None, None)
    if name is None and needs_labels:
        raise OddrowError("--tpr and --positive need known anomalies; name their column with --label")
    if positive is None and name == detector.label:
        positive = detector.positive
    labels = None if name is None else LabelColumn(name, positive, needs_labels)
    source = open_source(file, files.reading)
    earlier = None if history is None else open_source(history, files.reading)
    output.check_sources(source, earlier)
    scans = score_source(detector, source, request, labels, earlier, keep_text=output.out is not None)
    output.deliver(source, scans, request)
