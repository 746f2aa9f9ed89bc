"""``oddrow audit``: a ledger in, one ranked list of cases out."""

import os
from collections.abc import Iterable
from typing import Any, Unpack

import polars as pl

from oddrow.cases.reviews import check_no_verdicts, flat_cases, read_reviews, without_fine, write_cases_workbook
from oddrow.cases.run import Audit, AuditOptions, run_audit
from oddrow.detector.keywords import File, Reading, checked
from oddrow.pipeline.datasets import loaded_whole
from oddrow.tables.read.opening import read_table
from oddrow.tables.table import ReadOptions
from oddrow.tables.write.output import write_batches
from oddrow.workflows.files import STANDARD_STREAM, check_outputs
from oddrow.workflows.observer import observer


def audit(
    table: Any,
    amount: str | None = None,
    time: str | None = None,
    party: str | Iterable[str] | None = None,
    limits: float | Iterable[float] = (),
    *,
    document: str | None = None,
    ignore: str | Iterable[str] = (),
    reviewed: Any = (),
    out: File | None = None,
    report: File | None = None,
    **reading: Unpack[Reading],
) -> Any:
    """Find the duplicates, splits, odd parties, postings, digits and rows of a ledger that are worth a look.

    Parameters
    ----------
    table : path, pandas, Polars or Arrow frame, or list of dicts
    amount, time, document : str, optional
        Their columns. Each is guessed if it is not given.
    party : str or list of str, optional
        The columns of vendors, cards or employees.
    limits : number or list of numbers
        Approval limits. Without any, they are found from the amounts that pile up below them.
    ignore : str or list of str
        Columns to leave out.
    reviewed : path, table, or list of them
        Earlier cases with verdicts. Those marked fine are left out, unless they have grown.
    out, report : path, optional
        Write the cases as ``.xlsx``, ``.csv`` or ``.parquet``, and a report as one HTML file.
    **reading
        How to read a file, as for `Detector`.

    Returns
    -------
    frame
        A row for each case, best first: ``kind``, ``party``, ``amount``, ``reason``, and ``rows``, a list of row
        numbers counted from 1; then ``party_column``, ``score``, and the ``key`` that ``reviewed`` goes by. It is of
        the same kind as ``table`` where that is a frame, and otherwise a Polars frame.

    Examples
    --------
    >>> paid = [{"vendor": f"V{n % 9}", "invoice": f"A{n * 37}", "amount": 20 + n * 1.37} for n in range(90)]
    >>> audit([*paid, paid[80]]).select("kind", "party", "amount", "rows").row(0)
    ('duplicate', 'V8', 129.6, [81, 91])
    """
    parties, ignored = ([str(name) for name in _several(names)] for names in (party, ignore))
    options = AuditOptions(amount, time, parties, document, _several(limits), ignored)
    result = audit_and_write(table, options, reviewed, out, report, **reading)
    cases = result.table.native(result.frame)
    if hasattr(cases, "iloc"):  # pandas would hold each case's rows as an array
        cases = cases.assign(rows=result.frame["rows"].to_list()).reset_index(drop=True)
    return cases


def audit_and_write(
    table: Any, options: AuditOptions, reviewed: Any, out: File | None, report: File | None, **reading: Any
) -> Audit:
    """Audit a table and write the files. What could not be written is refused before the work starts."""
    outputs = {name: path for name, path in (("out", out), ("report", report)) if path is not None}
    earlier = list(reviewed) if isinstance(reviewed, list | tuple) else [] if reviewed is None else [reviewed]
    check_outputs([table, *earlier], outputs)
    if out is not None:
        check_no_verdicts(out)
    reviews = read_reviews(earlier)
    rows = loaded_whole(table, ReadOptions(**checked(reading, Reading)), "an audit", "audit fewer months at a time")
    check_outputs(rows.paths, outputs)
    result = without_fine(run_audit(rows, options), reviews)
    if out is not None:
        _write_cases(out, result, reviews)
    if report is not None:
        from oddrow.report.audit_page import write_audit_report

        write_audit_report(result, report, observer().command)
    for name, what in ("out", "the cases"), ("report", "the report"):
        if outputs.get(name, STANDARD_STREAM) != STANDARD_STREAM:
            observer().wrote(what, outputs[name])
    return result


def _write_cases(path: File, result: Audit, reviews: pl.DataFrame) -> None:
    ending = os.fspath(path).lower()
    if ending.endswith(".xlsx"):
        write_cases_workbook(path, result, reviews, observer().command)
        return
    cases = result.frame if ending.endswith(".parquet") else flat_cases(result, reviews)
    write_batches(path, [(read_table(cases, ReadOptions()), pl.DataFrame())], result.table.paths)


def _several(given: Any) -> list[Any]:
    return (
        [] if given is None else list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )
