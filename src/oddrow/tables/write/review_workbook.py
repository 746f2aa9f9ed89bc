"""A workbook to work in: a ranked list with a verdict and a note for each item, and a sheet that records the run."""

import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.read.verdicts import CHOICES, NOTE, VERDICT
from oddrow.tables.write.atomic import PathLike, check_output, replacing
from oddrow.tables.write.workbook import CellStyle, check_sheet_size, column_width, new_workbook

OWN_COLUMNS = ("rank", VERDICT, NOTE)
_WIDTHS = {"rank": 7, VERDICT: 12, NOTE: 22}
_SENTENCE_WIDTH, _CELL_WIDTH = 64, 36  # in characters
_FACT_WIDTH = 100
_LINE_POINTS, _MOST_LINES = 15, 27  # the tallest row that Excel allows
_VERDICT_COLOURS = dict(zip(CHOICES, ("#F8CBC4", "#D5EBD3", "#E4E4E4"), strict=True))


def check_review_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Raise now, before any work, if a review workbook cannot be written to ``path``."""
    if Path(path).suffix.lower() != ".xlsx":
        raise OddrowError(f"a review workbook is an Excel file; end the name {path} in .xlsx")
    check_output(path, inputs)


def write_review_workbook(
    path: PathLike,
    items: pl.DataFrame,
    run: Mapping[str, Any],
    *,
    title: str = "review",
    marked: Sequence[str | None] = (),
    hidden: Collection[str] = (),
    formats: Mapping[str, str] | None = None,
    more_sheets: Mapping[str, pl.DataFrame] | None = None,
    inputs: Iterable[PathLike] = (),
) -> None:
    """Write ``items``, best first, after the columns ``rank``, ``verdict`` and ``note``.

    ``items`` may hold any of those three, already filled in. Its column ``reason`` is wrapped. ``marked`` names, for
    each item, the column whose cell is highlighted. ``hidden`` columns move with their rows when the sheet is sorted,
    so they can carry what reading back needs. ``formats`` gives columns an Excel number format, such as ``#,##0.00``.
    ``run`` becomes the last sheet, one fact a line.
    """
    check_review_output(path, inputs := list(inputs))
    own = {"rank": pl.int_range(1, pl.len() + 1), VERDICT: pl.lit(None, pl.String), NOTE: pl.lit(None, pl.String)}
    items = items.with_columns(**{name: cells for name, cells in own.items() if name not in items.columns})
    items = items[[*OWN_COLUMNS, *(name for name in items.columns if name not in OWN_COLUMNS)]]
    with replacing(path, inputs) as draft, new_workbook(draft) as book:
        sheet = _write_list(book, title, items, formats or {}, marked, hidden)
        sheet.freeze_panes(1, OWN_COLUMNS.index(VERDICT) + 1)
        _offer_verdicts(book, sheet, items.height)
        for name, frame in (more_sheets or {}).items():
            _write_list(book, name, frame, formats or {}, (), hidden).freeze_panes(1, 0)
        _write_facts(book, "run", run)


def _write_list(
    book: Any,
    title: str,
    items: pl.DataFrame,
    formats: Mapping[str, str],
    marked: Sequence[str | None],
    hidden: Collection[str],
) -> Any:
    check_sheet_size(*items.shape)
    sheet, names = book.add_worksheet(title), items.columns
    header = CellStyle(book, bold=True, bg_color="#24364B", font_color="#FFFFFF")
    looks = [
        {"valign": "top", "text_wrap": name in ("reason", NOTE), "num_format": formats.get(name, "General")}
        for name in names
    ]
    looks = [
        look | {"align": "center"} if name in ("rank", "row") else look for name, look in zip(names, looks, strict=True)
    ]
    plain = [CellStyle(book, **look) for look in looks]
    blamed = [CellStyle(book, **look, bold=True, bg_color="#FFE699") for look in looks]
    for column, name in enumerate(names):
        width = _SENTENCE_WIDTH if name == "reason" else _WIDTHS.get(name) or column_width(items[name], _CELL_WIDTH)
        sheet.set_column(column, column, width, plain[column].format, {"hidden": name in hidden})
        header.write(sheet, 0, column, name, name)
    for row, cells in enumerate(items.iter_rows(), 1):
        if "reason" in names:
            sheet.set_row(row, _height(cells[names.index("reason")], _SENTENCE_WIDTH))
        to_blame = marked[row - 1] if len(marked) else None
        for column, (name, cell) in enumerate(zip(names, cells, strict=True)):
            style = (blamed if name == to_blame else plain)[column]
            if cell is not None and cell == cell:
                style.write(sheet, row, column, cell, name)
            elif name == to_blame:
                sheet.write_blank(row, column, None, style.format)
    sheet.autofilter(0, 0, items.height, len(names) - 1)
    sheet.set_landscape()
    sheet.repeat_rows(0)
    return sheet


def _offer_verdicts(book: Any, sheet: Any, n_items: int) -> None:
    column = OWN_COLUMNS.index(VERDICT)
    cells = (1, column, max(1, n_items), column)
    advice = f"Choose {', '.join(CHOICES[:-1])} or {CHOICES[-1]}. Anything else belongs in the note."
    sheet.data_validation(*cells, {"validate": "list", "source": list(CHOICES), "error_message": advice})
    for choice, colour in _VERDICT_COLOURS.items():
        fill = book.add_format({"bg_color": colour})
        sheet.conditional_format(*cells, {"type": "cell", "criteria": "==", "value": f'"{choice}"', "format": fill})
    sheet.set_selection(1, column, 1, column)


def _write_facts(book: Any, title: str, facts: Mapping[str, Any]) -> None:
    sheet = book.add_worksheet(title)
    sheet.set_column(0, 0, 3 + max(map(len, facts), default=0))
    sheet.set_column(1, 1, _FACT_WIDTH)
    bold = CellStyle(book, bold=True, valign="top")
    plain = CellStyle(book, align="left", valign="top", text_wrap=True)
    for row, (name, value) in enumerate(facts.items()):
        sheet.set_row(row, _height(value, _FACT_WIDTH))
        bold.write(sheet, row, 0, name, title)
        if value is not None:
            plain.write(sheet, row, 1, value, title)


def _height(text: object, width: int) -> int:
    """Room for wrapped text, which not every spreadsheet makes by itself. Capitals are wider than a column's unit."""
    n_lines = sum(len(textwrap.wrap(line, int(0.9 * width))) for line in str(text).splitlines())
    return _LINE_POINTS * min(max(1, n_lines), _MOST_LINES) + 3
