"""Lines that are not one row of the header's width. They are read, unless cells may have changed columns or rows."""

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.read.csv.splitting import Lines
from oddrow.tables.read.grid.looks import CODE, EMPTY, FIGURE, WORD, as_text, by_cell, is_value, kinds_of
from oddrow.tables.read.grid.signs import Columns
from oddrow.tables.table import Origin
from oddrow.text.escaping import quoted
from oddrow.text.plurals import counted

_SHORT = "fewer fields than the header, and the missing cells are empty"
_LONG = "more fields than the header, and the last column holds the rest"


class UnevenLines:
    """Checks the blocks of one pass over a file, and counts what was mended for its notes."""

    def __init__(self, origin: Origin, columns: Columns) -> None:
        self._origin, self._columns, self._n_continued = origin, columns, 0
        self._mended: dict[str, tuple[int, int]] = {}  # how many lines, and the first

    def check(self, block: Lines) -> None:
        width = self._columns.width
        self._n_continued += block.n_continued
        if block.may_span and width > 1 and len(rows := self._swallowing(block)):
            raise OddrowError(
                f"{self._origin.name}, line {block.lines()[rows[0]]}: a quote opens a cell that takes in the rows "
                'below; remove it, or write the cell in quotes with its own quote doubled, as in """"'
            )
        if not len(rows := np.flatnonzero((block.n_fields.clip(min=1) != width) & block.is_record)):
            return
        lengths, overflows = block.n_fields[rows], np.isin(rows, block.overflows)
        for what, mended in (_SHORT, rows[lengths < width]), (_LONG, rows[overflows]):
            if len(mended):
                count, first = self._mended.get(what) or (0, block.lines()[mended[0]])
                self._mended[what] = count + len(mended), first
        is_rare = overflows | ~np.isin(lengths, self._columns.usual_lengths)
        rows, lengths = rows[is_rare], lengths[is_rare]
        if len(rows) and (shifted := self._may_have_shifted(block.frame[rows], lengths, overflows[is_rare])).any():
            raise OddrowError(
                f"{self._origin.name}, line {block.lines()[rows[shifted][0]]}: "
                f"{counted(int(lengths[shifted][0]), 'field')} where the header has {width}; correct or remove that "
                f"line, and put any cell that holds {quoted(self._origin.separator)} in quotes; "
                "--header-line reads a second table"
            )

    def _swallowing(self, block: Lines) -> np.ndarray:
        """The rows that take several lines, most of which would be records but for a stray pair of quotes."""
        frame, separator, usual = block.frame, self._origin.separator, self._columns.kinds
        spans = pl.any_horizontal(False, pl.col(pl.String).str.contains("\n", literal=True))
        if not len(rows := frame.select(spans.arg_true()).to_series().to_numpy()):
            return rows
        cell = pl.all().cast(pl.String).fill_null("")
        cell = pl.when(cell.str.contains("\n")).then(cell).otherwise(cell.str.replace_all(separator, "", literal=True))
        text = frame[rows].select(pl.concat_list(cell)).to_series().list.head(pl.lit(pl.Series(block.n_fields[rows])))
        lines = pl.DataFrame({"row": rows, "line": text.list.join(separator).str.extract_all(r"[^\r\n]+")})
        lines = lines.select("row", n_lines=pl.col("line").list.len(), fields="line").explode("fields")
        # Prose has commas too, so lines must show a few in the right places, and more where no figure confirms them.
        n_lines, fewest = pl.len().over("row"), 3 if is_value(usual).any() else 10
        suffice = (2 * n_lines > pl.col("n_lines")) & (n_lines * (frame.width - 1) >= fewest)
        lines = lines.with_columns(pl.col("fields").str.split(separator))
        lines = lines.filter(pl.col("fields").list.len().is_in([*map(int, self._columns.usual_lengths)]))
        if (lines := lines.filter(suffice)).height and is_value(usual).any():
            fields = (pl.col("fields").list.get(at, null_on_oob=True).alias(str(at)) for at in range(len(usual)))
            kinds = kinds_of(lines.select(fields))[:, is_value(usual)]
            lines = lines.filter(is_value(kinds).sum(axis=1) > (kinds >= CODE).sum(axis=1)).filter(suffice)
        return lines["row"].to_numpy()

    def _may_have_shifted(self, rows: pl.DataFrame, lengths: np.ndarray, overflows: np.ndarray) -> np.ndarray:
        usual, kinds = self._columns.kinds, kinds_of(rows)
        if len(usual) < rows.width:  # too wide to judge
            return overflows | ((lengths < rows.width) & (lengths > 1))
        is_foreign = ((kinds == WORD) | is_value(kinds)) & (kinds != usual) & (usual != EMPTY) & (usual != CODE)
        is_foreign &= (usual != WORD) | ~by_cell(rows, as_text(rows).str.contains("^[0-9]{5,}$"))  # a reference
        shifted = is_foreign.any(axis=1) & (lengths > 1)
        # A line that ends in a figure, short of a last column of figures, may lack any one of its fields.
        last = max(np.flatnonzero(usual != EMPTY), default=0)
        ends_in_figure = kinds[np.arange(len(rows)), lengths.clip(1, rows.width) - 1] == FIGURE
        shifted |= ends_in_figure & (lengths <= last) & (usual[last] == FIGURE)
        if overflows.any() and rows.width > 1:
            # Surplus fields belong to a last column of text only if the cells at its left edge are in their places.
            first_piece = rows[:, -1:].select(pl.first().cast(pl.String).str.split(self._origin.separator).list[0])
            is_anchored = is_value(usual[-2]) | self._columns.is_familiar(rows, rows.width - 2)
            shifted |= overflows & (~is_anchored | is_value(usual[-1]) | is_value(kinds_of(first_piece)[:, 0]))
        return shifted

    def notes(self) -> list[str]:
        notes = [
            f"{counted(count, 'line has', 'lines have')} {what} ({'from ' * (count > 1)}line {first})"
            for what, (count, first) in sorted(self._mended.items())
        ]
        return notes + [f"joined {counted(self._n_continued, 'line')} of text to the row above"] * bool(
            self._n_continued
        )
