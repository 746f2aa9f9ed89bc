"""A table's rows as they came, with the results beside them, as CSV, Parquet or a workbook."""

import contextlib
import gzip
import io
import itertools
import json
import queue
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, cast

import polars as pl
from polars.io.plugins import register_io_source

from oddrow.errors import OddrowError
from oddrow.runtime.threads import in_background
from oddrow.tables.cells.numbers import CURRENCY
from oddrow.tables.table import Table
from oddrow.tables.write.atomic import PathLike, check_output, replacing
from oddrow.tables.write.workbook import check_sheet_size, write_workbook

Batch = tuple[Table, pl.DataFrame]

TABLE_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")
_SIGNS = r"[=+\-@\uff1d\uff0b\uff0d\uff20]"
_FORMULA_START = rf"^(?:[\t\r]|\s*{_SIGNS})"
_BREAKS = r";\r\n"
_HARMLESS_STARTS = (("A", "\x7f"), ("0", "="))
_UNPRINTABLE = r"[\p{Cc}\u202a-\u202e\u2066-\u2069]"
_HARMLESS = rf"(?i)^[ \t]*(?:[+-]? ?{CURRENCY}? ?[.,]?[0-9][0-9.,'\s]*(?:e[+-]?[0-9]+)?\s?(?:%|{CURRENCY})?|-+) *$"


def check_table_output(path: PathLike, inputs: Iterable[PathLike] = (), n_rows: int = 0) -> None:
    """Raise now, before any work, if a table of ``n_rows`` cannot be written to ``path``."""
    if str(path) != "-":
        check_output(path, inputs)
        if _format(path) == ".xlsx":
            check_sheet_size(n_rows, 0)


def write_batches(path: PathLike, batches: Iterable[Batch], inputs: Iterable[PathLike] = ()) -> None:
    """Write each batch's cells and added columns, in the format that the name ends in; ``-`` is standard output.

    A file appears only once all are written.
    """
    if str(path) == "-":
        if sys.stdout is None:
            raise OddrowError("standard output is closed; name a file to write")
        sys.stdout.flush()
        _write_text(getattr(sys.stdout, "buffer", sys.stdout), batches, ",", is_stdout=True)
        return
    kind, typed = _format(path), (table.typed_output(added) for table, added in batches)
    with replacing(path, inputs) as draft:
        if kind == ".xlsx":
            write_workbook(draft, map(_flat, typed))
        elif kind == ".parquet":
            _in_background(lambda frames: _write_parquet(draft, frames), typed)
        else:
            with gzip.open(draft, "wb", compresslevel=3) if kind.endswith(".gz") else draft.open("wb") as file:
                _in_background(lambda given: _write_text(file, given, "\t" if "tsv" in kind else ","), batches)


def _in_background(consume: Callable[[Iterator[Any]], None], items: Iterable[Any]) -> None:
    """Write on another thread while this one, where Ctrl-C and progress are heard, makes the next item."""
    waiting: queue.Queue[Any] = queue.Queue(maxsize=1)

    caller = threading.current_thread()

    def handed_over() -> Iterator[Any]:
        if threading.current_thread() is caller:  # no other thread could be started
            yield from items
            return
        while (item := waiting.get()) is not None:
            yield item

    def offer(item: Any) -> bool:
        while not writer.done():
            with contextlib.suppress(queue.Full):
                waiting.put(item, timeout=0.1)
                return True
        return False

    writer = in_background(consume, handed_over())
    try:
        all(map(offer, items))
    finally:
        offer(None)
        writer.exception()  # waits, so that the draft is no longer written to when it is removed
    writer.result()


def _format(path: PathLike) -> str:
    if kind := next((kind for kind in TABLE_ENDINGS if str(path).lower().endswith(kind)), None):
        return kind
    if Path(path).exists() and not Path(path).is_file():
        return ".csv"
    raise OddrowError(f"cannot tell which format to write {path} in; end its name in {', '.join(TABLE_ENDINGS)}")


def _write_text(file: IO[bytes] | Any, batches: Iterable[Batch], separator: str, is_stdout: bool = False) -> None:
    on_screen = is_stdout and file.isatty()

    def write(frame: pl.DataFrame, mark: bool = False, quote_style: Any = "necessary") -> None:
        if on_screen:
            frame = frame.with_columns(pl.col(pl.String).str.replace_all(_UNPRINTABLE, "\ufffd"))
        options = {"include_header": False, "separator": separator, "quote_style": quote_style}
        if is_stdout or isinstance(file, gzip.GzipFile):  # Polars would write past these wrappers
            text = "\ufeff" * mark + frame.write_csv(**options)
            file.write(text if isinstance(file, io.TextIOBase) else text.encode())
        else:
            frame.write_csv(file, include_bom=mark, **options)

    for place, (table, added) in enumerate(batches):
        if not place:
            renamed = table.renamed(added.columns)
            names = [renamed.get(header, header) or None for header in table.origin.headers] + added.columns
            header = pl.DataFrame([pl.Series(str(at), [name], pl.String) for at, name in enumerate(names)])
            write(_defused(header, set()), table.origin.needs_byte_order_mark and not is_stdout)
        added = _defused(added, set())
        floats = itertools.compress(table.columns, (dtype.is_float() for dtype in table.frame.dtypes))
        numbers = table.plain_numbers.union(floats)
        copied = table.lines if table.origin.separator == separator and not on_screen else None
        if copied and _defused(table.frame, numbers, may_break=b";" in copied) is table.frame:
            # Copying whole lines takes a third of the time that joining their cells again does.
            write(pl.read_lines(copied).hstack(_quoted(added, separator)), quote_style="never")
        else:
            write(_defused(_flat(table.cells()), numbers).rename(table.renamed(added.columns)).hstack(added))


def _quoted(frame: pl.DataFrame, separator: str) -> pl.DataFrame:
    """The text cells as CSV spells them."""
    text = pl.col(pl.String)
    needs_quotes = text.str.contains_any([separator, '"', "\r", "\n"]) | (text == "")
    in_quotes = '"' + text.str.replace_all('"', '""', literal=True) + '"'
    return frame.with_columns(pl.when(needs_quotes).then(in_quotes).otherwise(text).name.keep())


def _defused(frame: pl.DataFrame, unchecked: set[str], may_break: bool = True) -> pl.DataFrame:
    """Put an apostrophe before each text that a spreadsheet would run as a formula.

    One that expects semicolons ignores our quotes, and starts a new cell after each semicolon or line break.
    """
    for name, dtype in zip(frame.columns, frame.dtypes, strict=True):
        if dtype == pl.String and name not in unchecked:
            cells = typed = frame[name]
            if _may_start_formula(cells):
                cells = ("'" + cells).zip_with(_is_formula(cells), cells)
            if may_break and cells.str.contains(rf'[{_BREAKS}][\s"]*{_SIGNS}').any():
                piece = pl.element()
                is_risky = _is_formula(piece.str.extract(rf'^[{_BREAKS}]"*(.*)'))
                marked = pl.when(is_risky).then(piece.str.replace(rf'^[{_BREAKS}]"*', "${0}'")).otherwise(piece)
                cells = (
                    cells.str.extract_all(rf"[{_BREAKS}][^{_BREAKS}]*|[^{_BREAKS}]+").list.eval(marked).list.join("")
                )
            frame = frame if cells is typed or cells.equals(typed) else frame.with_columns(cells.alias(name))
    return frame


def _is_formula(cells: Any) -> Any:
    return cells.str.contains(_FORMULA_START) & ~cells.str.contains(_HARMLESS)


def _may_start_formula(cells: pl.Series) -> bool:
    """The least and greatest cell clear most columns, several times sooner than a pattern does."""
    low, high = cast(str | None, cells.min()), cast(str, cells.max())
    if low is None or any(first <= low and high < end for first, end in _HARMLESS_STARTS):
        return False
    return cells.str.contains(_FORMULA_START).any()


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """Turn into text the types that have no place in a cell."""
    changed = []
    for name, dtype in frame.schema.items():
        if isinstance(dtype, pl.Categorical | pl.Enum):
            changed.append(frame[name].cast(pl.String))
        elif dtype == pl.Duration:
            changed.append(frame[name].dt.to_string("iso"))
        elif dtype == pl.Binary:
            changed.append(frame[name].bin.encode("hex"))
        elif dtype.is_nested() or dtype == pl.Object:
            cells = [None if cell is None else json.dumps(cell, default=str) for cell in frame[name].to_list()]
            changed.append(pl.Series(name, cells, pl.String))
    return frame.with_columns(changed) if changed else frame


def _write_parquet(path: Path, frames: Iterator[pl.DataFrame]) -> None:
    first = next(frames)
    types, frames = first.schema, itertools.chain([first], frames)
    alike = (frame if frame.schema == types else frame.cast(types) for frame in frames)
    try:
        with path.open("wb") as file:
            register_io_source(lambda *_: alike, schema=types).sink_parquet(file)
    except pl.exceptions.PolarsError as error:
        raise OSError(str(error).partition("\n")[0]) from error
