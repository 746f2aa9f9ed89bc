"""The way in for every table: files, a database, or something already in memory."""

import os
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from oddrow.errors import OddrowError
from oddrow.tables.read.csv.blocks import BLOCK_BYTES, TextFile
from oddrow.tables.read.csv.delimited import DelimitedSource
from oddrow.tables.read.databases.query import engine_of, open_database
from oddrow.tables.read.folders import File, Listing, list_local, partition_columns
from oddrow.tables.read.frames import memory_table
from oddrow.tables.read.joined import JoinedSource
from oddrow.tables.read.json_records import open_json
from oddrow.tables.read.parquet import open_delta, open_parquet
from oddrow.tables.read.sheets import open_workbook
from oddrow.tables.read.source import Source, announce, reading
from oddrow.tables.scratch import ScratchFolder
from oddrow.tables.table import Origin, ReadOptions, Table
from oddrow.text.credentials import without_secrets
from oddrow.text.escaping import printable
from oddrow.text.plurals import counted

_AS_FOUND = ReadOptions()
_LOCAL_URL = re.compile(r"^(?:(?:sqlite|duckdb)(?:\+\w+)?:///?|file://)")
_OLD_WORKBOOK, _PARQUET = b"\xd0\xcf\x11\xe0", b"PAR1"


def read_table(source: Any, options: ReadOptions = _AS_FOUND, *, keep_text: bool = False) -> Table:
    """Read a whole table. ``keep_text`` saves a second reading when every cell will be written out again."""
    source = open_source(source, options) if is_location(source) else source
    if isinstance(source, Source | Table):
        return source.read(keep_text) if isinstance(source, Source) else source
    if options.query is not None:
        raise _no_database("a table in memory")
    return memory_table(source, options)


def is_location(source: Any) -> bool:
    """Whether it is a path, a URL, a file object, or a list of those."""
    if isinstance(source, list | tuple):
        return bool(source) and all(not isinstance(one, list | tuple) and is_location(one) for one in source)
    is_file = callable(getattr(source, "read", None)) and not isinstance(source, Source)
    return is_file or isinstance(source, str | os.PathLike)


def is_database(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    path = _path(location := os.fspath(source))
    return bool(engine_of(os.fsencode(location)) or (path.is_file() and engine_of(_start(path))))


def open_source(location: Any, options: ReadOptions = _AS_FOUND) -> Source:
    """Open anything that ``is_location``, or ``-`` for standard input. The content decides the format."""
    locations, copies = location if isinstance(location, list | tuple) else [location], ScratchFolder()
    name = _name(locations[0]) + f" and {len(locations) - 1:,} more" * (len(locations) > 1)
    if len(locations) == 1 and isinstance(url := locations[0], str) and (engine := engine_of(os.fsencode(url))):
        return open_database(engine, url, name, options, ())
    with reading(name, "a table"):
        listings = [_listed(one, _name(one), copies) for one in locations]
        files, paths = [one for own in listings for one in own.files], tuple(p for own in listings for p in own.paths)
        starts = [_start(file.path) for file in files]
        engines = list(filter(None, map(engine_of, starts)))
        if (engines or any(one.delta for one in listings)) and max(len(files), len(listings)) > 1:
            raise OddrowError(f"{name} includes a database or a Delta table; read that by itself")
        if engines:
            own = [path for path in paths if engine_of(_start(path))]  # a copy lacks the changes logged beside it
            return open_database(engines[0], str([*own, files[0].path][0]), name, options, paths)
        if options.query is not None:
            raise _no_database(name)
        if len(set(paths)) < len(paths):
            raise OddrowError(f"{name} includes a file twice, which would repeat its rows; name each once")
        if listings[0].delta:
            return open_delta(listings[0].delta, name, options, paths)
        notes = [f"read {counted(len(files), 'file')}"] * (len(files) > 1) + [n for one in listings for n in one.notes]
        filled = [file for file, start in zip(files, starts, strict=True) if start] or files[:1]
        notes += [f"passed over {counted(len(files) - len(filled), 'empty file')}"] * (len(filled) < len(files))
        if all(start.startswith(_PARQUET) for start in starts if start) and any(starts):
            source = open_parquet(filled, name, options, paths)
            announce(source.origin, notes[len(files) > 1 :])
        elif notes or filled[0].folders:
            sources = (_open_file(file, options, ()) for file in filled)
            source = JoinedSource(sources, partition_columns(filled), Origin(name, [], options, paths), notes)
        else:
            source = _open_file(filled[0], options, paths)
    source.origin.copies = copies
    return source


def _name(location: Any) -> str:
    own = location if isinstance(location, str | os.PathLike) else getattr(location, "name", None)
    name = os.fspath(own) if isinstance(own, str | os.PathLike) else "the file"
    return "standard input" if name == "-" else printable(without_secrets(name))


def _path(location: str) -> Path:
    """As in SQLAlchemy, sqlite:///books.db is relative and sqlite:////books.db absolute."""
    return Path(_LOCAL_URL.sub("", location)).expanduser()


def _listed(location: Any, name: str, copies: ScratchFolder) -> Listing:
    if not isinstance(location, str | os.PathLike):
        return _copied(location, name, copies)
    if (location := os.fspath(location)) == "-":
        if sys.stdin is None:
            raise OddrowError("standard input is closed; pipe a table in, or name a file")
        return _copied(sys.stdin.buffer, name, copies)
    if re.match(r"[\w+:]{2,}://", location) and not _LOCAL_URL.match(location):
        from oddrow.tables.read.remote import list_remote

        return list_remote(location, name, copies)
    if (path := _path(location)).exists() and not (path.is_file() or path.is_dir()):
        with path.open("rb") as pipe:
            return _copied(pipe, name, copies)
    return list_local(path, name)


def _copied(stream: IO[Any], name: str, copies: ScratchFolder) -> Listing:
    def chunks() -> Iterator[bytes]:
        while chunk := stream.read(BLOCK_BYTES):
            yield chunk.encode() if is_text else chunk

    with reading(name, "a file", ValueError):  # it is closed, or not in the encoding that it was opened with
        is_text = isinstance(stream.read(0), str)
        path = copies.copy(name, chunks())
    if not path.stat().st_size and getattr(stream, "seekable", bool)() and stream.tell():
        raise OddrowError(f"{name} is at its end; call its seek(0) first")
    own = getattr(stream, "name", None)
    paths = (Path(own).absolute(),) if isinstance(own, str | Path) and Path(own).is_file() else ()
    return Listing([File(path, name, encoding="utf-8" if is_text else None)], paths)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def _no_database(name: str) -> OddrowError:
    return OddrowError(f"{name} is not a database, so there is nothing to run the query on; leave it out")


def _open_file(file: File, options: ReadOptions, paths: tuple[Path, ...]) -> Source:
    if (start := _start(file.path)[:4]) == _PARQUET:
        return open_parquet([file._replace(folders=())], file.name, options, paths)
    if start == _OLD_WORKBOOK or (start == b"PK\x03\x04" and _is_workbook(file.path)):
        return open_workbook(file.path, file.name, options, paths)
    text = TextFile(file.path, file.name, file.encoding or options.encoding)
    opening = b"".join(text.start.replace(b"\0", b"").split()).lstrip(b"\xef\xbb\xbf\xfe\xff")
    is_json = opening.startswith((b'{"', b'[{"')) or file.path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    return (open_json if is_json else DelimitedSource)(text, options, paths)


def _is_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return not {"[Content_Types].xml", "content.xml"}.isdisjoint(archive.namelist())
    except zipfile.BadZipFile:
        return path.suffix.lower() != ".zip"
