"""``oddrow scan``: fit to one table and score it."""

from pathlib import Path
from typing import Annotated

from oddrow.cli.options import ColumnOptions, CutOptions, File, MethodOptions, fit_options, option
from oddrow.cli.outputs import OutputOptions
from oddrow.cli.printing import note_roles


def scan(
    file: File,
    *,
    output: OutputOptions,
    save: Annotated[Path | None, option("MODEL", "Write the fitted model, for `oddrow score`.")] = None,
    cut: CutOptions,
    columns: ColumnOptions,
    model: MethodOptions,
) -> None:
    """Find the odd rows of a table, and say why.

    Without --top, --rate, --tpr or --threshold, it flags rows that stand clear of the rest; lof flags scores above
    1.5, and dbscan flags noise.
    """
    from oddrow.pipeline.streaming import fit_and_stream, prepare_source
    from oddrow.tables.read.opening import open_source

    options = fit_options(columns, model, cut)
    output.check([file], save)
    source = open_source(file, columns.reading)
    output.check_sources(source, model=save)
    training = prepare_source(source, options, keep_text=output.out is not None)
    note_roles(training)
    output.deliver(source, fit_and_stream(source, training, options), options.cut, save)
