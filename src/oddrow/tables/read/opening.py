"""The way in for every table: a path, standard input, or something already in memory."""

import atexit
import glob
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import IO, Any

from oddrow.errors import OddrowError
from oddrow.tables.read.csv.blocks import TextFile
from oddrow.tables.read.csv.delimited import DelimitedSource
from oddrow.tables.read.frames import memory_table
from oddrow.tables.read.json_records import open_json
from oddrow.tables.read.parquet import open_folder, open_parquet
from oddrow.tables.read.sheets import open_workbook
from oddrow.tables.read.source import Source, reading
from oddrow.tables.table import ReadOptions, Table
from oddrow.text.escaping import printable

_AS_FOUND = ReadOptions()
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"


def read_table(source: Any, options: ReadOptions = _AS_FOUND, *, keep_text: bool = False) -> Table:
    """Read a whole table. ``keep_text`` saves a second reading when every cell will be written out again."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        source = open_source(source, options)
    return source.read(keep_text) if isinstance(source, Source) else memory_table(source, options)


def open_source(location: str | os.PathLike[str], options: ReadOptions = _AS_FOUND) -> Source:
    """Open a file, ``-`` for standard input, a folder or a pattern. The content decides the format."""
    name, path = printable(os.fspath(location)), Path(location).expanduser()
    with reading(name, "a table"):
        if name == "-":
            if sys.stdin is None:
                raise OddrowError("standard input is closed; pipe a table in, or name a file")
            return _open_file(_spooled(sys.stdin.buffer), "standard input", options, ())
        if path.is_dir():
            return open_folder(path.absolute(), name, options)
        if path.exists() and not path.is_file():
            with path.open("rb") as pipe:
                return _open_file(_spooled(pipe), name, options, ())
        found = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        if not (files := tuple(sorted(file.absolute() for file in found if file.is_file()))):
            raise OddrowError(f"{name} does not exist; check the path")
        return _open_file(files[0], name, options, files) if len(files) == 1 else open_parquet(files, name, options)


def _open_file(path: Path, name: str, options: ReadOptions, paths: tuple[Path, ...]) -> Source:
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PAR1":
        return open_parquet((path,), name, options, paths=paths)
    if start == _OLD_WORKBOOK or (start == b"PK\x03\x04" and _is_workbook(path)):
        return open_workbook(path, name, options, paths)
    text = TextFile(path, name, options.encoding)
    opening = b"".join(text.start.replace(b"\0", b"").split()).lstrip(b"\xef\xbb\xbf\xfe\xff")
    is_json = opening.startswith((b'{"', b'[{"')) or path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    return (open_json if is_json else DelimitedSource)(text, options, paths)


def _is_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return not {"[Content_Types].xml", "content.xml"}.isdisjoint(archive.namelist())
    except zipfile.BadZipFile:
        return path.suffix.lower() != ".zip"


def _spooled(stream: IO[bytes]) -> Path:
    """A pipe's content as a private temporary file, since a table is read more than once."""
    with tempfile.NamedTemporaryFile(prefix="oddrow-", delete=False) as file:
        atexit.register(Path(file.name).unlink, missing_ok=True)
        shutil.copyfileobj(stream, file)
    return Path(file.name)
