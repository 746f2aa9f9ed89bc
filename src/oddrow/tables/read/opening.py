"""The way in for every table: a path, standard input, or something already in memory."""

import atexit
import codecs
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
from oddrow.tables.read.documents import open_json, open_workbook
from oddrow.tables.read.frames import memory_table
from oddrow.tables.read.parquet import ParquetSource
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
    """Open a file, ``-`` for standard input, or a folder or pattern of Parquet files. Content decides the format."""
    name, path = printable(os.fspath(location)), Path(location).expanduser()
    with reading(name, "a table"):
        if name == "-":
            return _open_file(_spooled(sys.stdin.buffer), "standard input", options, ())
        if path.is_file():
            return _open_file(path.absolute(), name, options, (path.absolute(),))
        if path.exists() and not path.is_dir():
            with path.open("rb") as pipe:
                return _open_file(_spooled(pipe), name, options, ())
        if path.is_dir():
            found = [file for file in path.rglob("*") if not any(p[0] in "._" for p in file.relative_to(path).parts)]
            found = [file for file in found if file.suffix.lower() in (".parquet", ".pq", ".parq", "")]
        else:
            found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        files = sorted(file.absolute() for file in found if file.is_file())
        if not files:
            problem = "is a folder without Parquet files" if path.is_dir() else "does not exist"
            raise OddrowError(f"{name} {problem}; check the path")
        if len(files) == 1 and not path.is_dir():
            return _open_file(files[0], name, options, tuple(files))
        if other := next((file for file in files if _start(file) != b"PAR1"), None):
            raise OddrowError(f"{printable(str(other))} is not Parquet, and only Parquet files can be read together")
        return ParquetSource(files, name, options, tuple(files), path.absolute() if path.is_dir() else None)


def _open_file(path: Path, name: str, options: ReadOptions, paths: tuple[Path, ...]) -> Source:
    start = _start(path)
    if start == b"PAR1":
        return ParquetSource([path], name, options, paths, None)
    if start == _OLD_WORKBOOK or (start == b"PK\x03\x04" and _is_workbook(path)):
        return open_workbook(path, name, options, paths)
    with TextFile(path, name, options.encoding).opened() as (_, read):
        opening = b"".join(read(1000).removeprefix(codecs.BOM_UTF8).split())
    if opening.startswith((b'{"', b'[{"')) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return open_json(path, name, options, paths)
    return DelimitedSource(path, name, options, paths)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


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
