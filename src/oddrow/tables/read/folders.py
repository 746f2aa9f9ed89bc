"""Which files a path, a folder or a pattern stands for."""

import glob
import re
from collections.abc import Callable, Iterable
from pathlib import Path, PurePath
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

import polars as pl

from oddrow.errors import OddrowError
from oddrow.text.escaping import printable, quoted
from oddrow.text.plurals import counted

P = TypeVar("P", bound=PurePath)
_PACKED = r"(?:\.(?:gz|bz2|xz|zst|zip))?"
_PARQUET = r".*\.(?:parquet|pq|parq)"
# The kinds of file that a folder's table may be. Hive and Athena give Parquet files no ending.
_KINDS = (rf".*\.[ct]sv{_PACKED}", rf"{_PARQUET}|[^.]*", r".*\.(?:xls[xmb]?|ods)", rf".*\.(?:nd)?jsonl?{_PACKED}")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Tables that keep deleted rows in their files, and a log that says which.
_LOGS = {"_delta_log/*": "a Delta", ".hoodie/*": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}


class File(NamedTuple):
    path: Path
    name: str  # for messages
    folders: tuple[str, ...] = ()  # between it and the folder that the user named
    encoding: str | None = None  # of a copy that was made from text


class Listing(NamedTuple):
    files: list[File]
    paths: tuple[Path, ...] = ()  # the user's own, which no output may replace
    notes: tuple[str, ...] = ()
    delta: str = ""  # in place of files, the location of a Delta table


def list_local(path: Path, name: str) -> Listing:
    def holds(folder: Path, log: str) -> bool:
        return any(folder.glob(log))

    if path.is_dir():
        below = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
        if (path / "_delta_log").is_dir():
            return Listing([], tuple(path.absolute() / file for file in below), delta=str(path.absolute()))
        chosen, notes = choose(below, name)
        files = [File(path.absolute() / one, printable(str(path / one)), one.parent.parts) for one in chosen]
    else:
        found = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        files, notes = [File(one.absolute(), printable(str(one))) for one in found if one.is_file()], ()
        if not files:
            raise OddrowError(f"{name} does not exist; check the path")
    if not path.is_file():
        refuse_logged([file.path for file in files], holds)
    return Listing([files[0]._replace(name=name)] if path.is_file() else files, tuple(one.path for one in files), notes)


def choose(below: Iterable[P], name: str) -> tuple[list[P], tuple[str, ...]]:
    """Of a folder's files, the Parquet ones or else those of the commonest kind; and a note of the others."""
    files = sorted(file for file in below if not any(part[0] in "._~" for part in file.parts))
    kinds = [[file for file in files if re.fullmatch(kind, file.name.lower())] for kind in _KINDS]
    chosen = max(kinds, key=lambda kind: (any(re.fullmatch(_PARQUET, file.name.lower()) for file in kind), len(kind)))
    if not chosen:
        raise OddrowError(f"{name} is a folder without CSV, Parquet, Excel or JSON files; name its files by a pattern")
    others = sorted(set(files) - set(chosen))
    return chosen, tuple(
        f"passed over {counted(len(others), 'file')} of another kind, such as {quoted(first)}" for first in others[:1]
    )


def refuse_logged(files: Iterable[P], holds: Callable[[P, str], bool], prefix: str = "") -> None:
    for folder in {folder for file in files if re.fullmatch(_KINDS[1], file.name.lower()) for folder in file.parents}:
        if kind := next((kind for log, kind in _LOGS.items() if holds(folder, log)), None):
            remedy = "name that folder itself" if "Delta" in kind else "export its current rows"
            where = printable(f"{prefix}{folder}")
            raise OddrowError(f"{where} is {kind} table, whose files hold deleted rows too; {remedy}")


def partition_columns(files: list[File]) -> pl.DataFrame:
    """A row for each file, from folders such as year=2024. A column has a type only if that changes no value."""
    parts = ([part.split("=", 1) for part in file.folders if "=" in part] for file in files)
    rows = [{unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in one} for one in parts]
    columns = []
    for key in dict.fromkeys(key for row in rows for key in row):
        text = pl.Series(key, [row.get(key) for row in rows], pl.String)
        typed = (text.cast(pl.Int64, strict=False), text.str.to_date("%Y-%m-%d", strict=False), text)
        columns.append(next(cells for cells in typed if cells.cast(pl.String).equals(text)))
    return pl.DataFrame(columns)
