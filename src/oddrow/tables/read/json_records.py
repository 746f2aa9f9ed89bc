"""JSON Lines, or one array of objects."""

import contextlib
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.read.csv.blocks import TextFile
from oddrow.tables.read.source import LoadedSource, Part, Source, announce, flattened, reading
from oddrow.tables.sizes import check_fits, check_width
from oddrow.tables.table import Origin, ReadOptions

_GROWTH = 4  # the text, the parsed records and the table
_CELL_BYTES = 16
_WINDOW, _FEW_KEYS = 256, 100  # then about 1,600 keys at most escape the sample
_TEXT = rb'"(?:[^"\\]|\\.)*"'
_STAND_INS = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}  # Python writes these; JSON has none


def open_json(file: TextFile, options: ReadOptions, paths: tuple[Path, ...]) -> Source:
    chunks = list[bytes]()
    for chunk in file.chunks():
        chunks.append(chunk)
        check_fits(file.name, _GROWTH * sum(map(len, chunks)))
    data = b"".join(chunks)
    if not data.strip(b"[]{} \t\r\n"):
        raise OddrowError(f"{file.name} is empty; export it again with its rows")
    if b"NaN" in data or b"Infinity" in data:
        data = re.sub(_TEXT + rb"|NaN|-?Infinity", lambda found: _STAND_INS.get(found[0], found[0]), data)
    is_array = bool(re.match(rb"\s*\[", data))
    with reading(file.name, "JSON", RecursionError), _naming_the_line(file.name, data, is_array):
        # Every row gets a cell for every key, so a small file of ever new keys could fill any memory.
        # Reading all the keys adds a third to the time, so a sample comes first.
        width = _n_keys(b"\n".join(data[at : at + _WINDOW] for at in range(0, len(data), 16 * _WINDOW)))
        check_width(file.name, width := _n_keys(data) if width > _FEW_KEYS else width)
        if not is_array:
            types = pl.scan_ndjson(data, infer_schema_length=None).collect_schema()
            width = len(list(flattened((name, dtype, pl.first()) for name, dtype in types.items())))
        check_fits(file.name, width * data.count(b"{" if is_array else b"\n") * _CELL_BYTES)
        frame = pl.read_json(data, infer_schema_length=None) if is_array else pl.read_ndjson(data, schema=types)
    flat = list(flattened((cells.name, cells.dtype, cells) for cells in frame))
    origin = Origin(file.name, [header for header, _ in flat], options, paths)
    announce(origin, file.notes)
    return LoadedSource(
        Part(pl.DataFrame({own: one for own, (_, one) in zip(origin.columns, flat, strict=True)})), origin
    )


def _n_keys(data: bytes) -> int:
    return pl.Series([data.decode(errors="replace")]).str.extract_all(r'"[^"\n]*"\s*:').list.n_unique().item()


@contextlib.contextmanager
def _naming_the_line(name: str, data: bytes, is_array: bool) -> Iterator[None]:
    """Polars does not say on which line JSON goes wrong."""
    try:
        yield
    except pl.exceptions.ComputeError:
        for before, text in enumerate([data] if is_array else io.BytesIO(data)):
            try:
                json.loads(text.decode(errors="replace").rstrip() or "{}")
            except json.JSONDecodeError as error:
                advice = "write one object a line, or one array of them"
                raise OddrowError(f"{name}, line {before + error.lineno}: not JSON ({error.msg}); {advice}") from None
        raise
