"""``oddrow audit``: the cases of a ledger."""

from typing import TYPE_CHECKING, Annotated, Any

from oddrow.cli.parameters import Files, Json, option, takes
from oddrow.cli.terminal import note, print_json, print_table, say
from oddrow.detector.keywords import Reading
from oddrow.errors import OddrowError
from oddrow.text.escaping import printable
from oddrow.text.plurals import counted

if TYPE_CHECKING:
    from oddrow.cases.run import Audit

_SHOWN_ROWS = 3  # of a case; more become a count
_PARTY_WIDTH = 24


@takes("ignore", Reading)
def audit(
    file: Files,
    amount: Annotated[str | None, option("COL", "The column of amounts.")] = None,
    time: Annotated[str | None, option("COL", "The column of dates.")] = None,
    party: Annotated[list[str] | None, option("COL", "A column of vendors, cards or employees. Repeatable.")] = None,
    document: Annotated[str | None, option("COL", "The column of invoice numbers.")] = None,
    limit: Annotated[list[float] | None, option("AMOUNT", "An approval limit, such as 5000. Repeatable.")] = None,
    reviewed: Annotated[
        list[str] | None, option("FILE", "An earlier workbook: cases marked fine there stay away. Repeatable.")
    ] = None,
    out: Annotated[str | None, option("FILE", "Write the cases: .xlsx to review in, .csv, .parquet, or -.")] = None,
    report: Annotated[str | None, option("FILE", "Write a report as one HTML file.")] = None,
    show: Annotated[int, option("N", "Print the first N cases. Default: 20.")] = 20,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Rank a ledger's duplicates, splits and odd parties as cases.

    It also looks at the calendar, the digits and the odd rows. Columns and limits that are not given are guessed.
    """
    from oddrow.cases.run import AuditOptions
    from oddrow.workflows.auditing import audit_and_write

    if show < 0:
        raise OddrowError(f"--show must be 0 or more, not {show}")
    if out == "-" and as_json:
        raise OddrowError("--out - and --json both write to standard output; give --out a file")
    asked = AuditOptions(amount, time, party or (), document, limit or (), options.pop("ignore", ()))
    result = audit_and_write(file, asked, reviewed, out, report, **options)
    note(f"Read {counted(result.table.n_rows, 'row')} from {result.table.name}")
    for field, text in result.guesses().items():
        note(f"  {field + ':':<11}{text}")
    for line in result.notes():
        note(f"{line}.")
    if as_json:
        print_json(result.to_dict())
    elif out == "-":
        note(_headline(result))
    else:
        print_cases(result, show, out is not None)


def _headline(result: "Audit") -> str:
    if not result.cases:
        return f"No case is worth a look. Checked: {', '.join(result.counts)}."
    kinds = ", ".join(f"{kind} {count:,}" for kind, count in result.counts.items())
    return f"{counted(len(result.cases), 'case is', 'cases are')} worth a look: {kinds}."


def print_cases(result: "Audit", show: int, is_written: bool) -> None:
    say(_headline(result))
    lines = [
        [
            str(rank),
            case["kind"],
            printable(case["party"] or "", _PARTY_WIDTH),
            f"{case['amount']:,.2f}",
            ", ".join(map(str, rows)) if len(rows := case["rows"]) <= _SHOWN_ROWS else counted(len(rows), "row"),
            case["reason"],
        ]
        for rank, case in enumerate(result.frame.head(show).iter_rows(named=True), 1)
    ]
    if lines:
        say()
        print_table(["#", "kind", "party", "at stake", "rows", "reason"], lines, right={0, 3})
    if len(result.cases) > len(lines) and not is_written:
        note(f"And {len(result.cases) - len(lines):,} more. To get them all, with their rows, add: --out cases.xlsx")
