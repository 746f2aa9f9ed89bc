"""A text file, packed or not, as blocks of UTF-8 that each end at the end of a row."""

import bz2
import codecs
import contextlib
import gzip
import importlib
import io
import logging
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from oddrow.errors import OddrowError
from oddrow.tables.limits import MAX_CELL_BYTES, MAX_LINE_BYTES, oversized
from oddrow.tables.read.source import reading
from oddrow.text.escaping import quoted

BLOCK_BYTES = 8 * 2**20
_ZSTD_START = b"\x28\xb5\x2f\xfd"
_USUAL_ENCODINGS = ("utf-8", "windows-1252")

# Without a handler, Python prints the decoder's own warning beside our message.
logging.getLogger("bs4").addHandler(logging.NullHandler())


def _only_member(file: Any) -> Any:
    archive = zipfile.ZipFile(file)
    members = [one for one in archive.infolist() if not one.is_dir() and not one.filename.startswith("__MACOSX")]
    if len(members) != 1:
        raise zipfile.BadZipFile(f"the archive holds {len(members)} files, not one table")
    return archive.open(members[0])


def _zstd() -> Any:
    return importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


_UNPACKERS: dict[tuple[bytes, ...], Callable[[Any], Any]] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ",): lzma.open,
    (b"PK\x03\x04",): _only_member,
    (_ZSTD_START,): lambda file: _zstd().open(file),
}


class TextFile:
    """Can be read any number of times."""

    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self.path, self.name = path, name
        with reading(name, "text"), path.open("rb") as file:
            self._magic = file.read(8)
        self.unpack = next((opener for starts, opener in _UNPACKERS.items() if self._magic.startswith(starts)), None)
        with self._unpacked() as (_, stream):
            self.start = stream.read(3)
        self.encoding = encoding or ("utf-16" if self.start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else None)
        self.found_encoding = self.encoding or "utf-8"
        self.first_share = 0.0  # of the file on disk; right only while a pass is at its first block

    def blocks(self, size: int | None = None, n_columns: int = 0) -> Iterator[tuple[bytes, bool]]:
        """Each block, and whether it is the last. The last is never a short remnant.

        Polars has a cost for each column of each block, so a wide table gets larger ones, as far as 1 GB allows.
        """
        size = size or BLOCK_BYTES * (1 if n_columns < 500 else 2)
        with self.opened() as (file, read):
            pending, total = read(size), self.path.stat().st_size
            while len(ahead := read(size)) >= size:
                if b"\n" not in pending:
                    pending = pending[:-1].replace(b"\r", b"\n") + pending[-1:]
                if end := _last_row_end(pending):
                    self.first_share = min(1.0, file.tell() / total) * end / (len(pending) + len(ahead))
                    yield self.as_utf8(pending[:end]), False
                elif len(pending) > MAX_LINE_BYTES:
                    raise oversized(f"a line of {self.name}")
                else:
                    size = min(2 * size, MAX_LINE_BYTES)
                pending = pending[end:] + ahead
            self.first_share = 1.0
            block = self.as_utf8(pending + ahead)
            yield block if b"\n" in block else block.replace(b"\r", b"\n"), True

    @contextlib.contextmanager
    def opened(self) -> Iterator[tuple[IO[bytes], Callable[[int], bytes]]]:
        """The file on disk, and a function that reads on in its unpacked content."""
        with self._unpacked() as (file, stream):
            if not self.encoding:
                yield file, stream.read
                return
            try:
                text = io.TextIOWrapper(stream, self.encoding, newline="")
            except LookupError:
                raise OddrowError(f"{quoted(self.encoding)} is not an encoding; try utf-8, cp1252 or utf-16") from None
            try:
                yield file, lambda size: text.read(size).encode()
            except UnicodeError:
                raise self.not_text() from None

    @contextlib.contextmanager
    def _unpacked(self) -> Iterator[tuple[IO[bytes], Any]]:
        errors = [zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError]
        errors += [_zstd().ZstdError] if self._magic.startswith(_ZSTD_START) else []
        with reading(self.name, "text", *errors), self.path.open("rb") as file:
            yield file, self.unpack(file) if self.unpack else file

    def as_utf8(self, block: bytes) -> bytes:
        if self.encoding or block.isascii():
            return block.removeprefix(codecs.BOM_UTF8)
        from bs4.dammit import UnicodeDammit

        decoded = UnicodeDammit(block, user_encodings=_USUAL_ENCODINGS)
        encoding = decoded.original_encoding or ""
        if decoded.contains_replacement_characters or encoding not in _USUAL_ENCODINGS:
            raise self.not_text()
        if encoding != "utf-8":
            self._require_unmixed(block)
            self.found_encoding = encoding
        return (decoded.unicode_markup or "").encode()

    def _require_unmixed(self, block: bytes) -> None:
        """Windows-1252 can read any UTF-8, but garbles it."""
        n_ascii, n_valid = len(block.decode("ascii", "ignore")), len(block.decode(errors="ignore").encode())
        if n_valid - n_ascii > 4 * (len(block) - n_valid):
            word = next(word for word in block.decode(errors="replace").split() if "\ufffd" in word)
            raise OddrowError(f"{self.name} is UTF-8 but for a few cells, as in {quoted(word)}; correct those")

    def not_text(self) -> OddrowError:
        return OddrowError(
            f"{self.name} is not text in {self.encoding or 'UTF-8 or Windows-1252'}; if it is a table, "
            "name its encoding with --encoding (such as utf-16, cp1251 or shift_jis)"
        )


def _last_row_end(block: bytes) -> int:
    """The place after the last line end that is outside quotes, or 0."""
    last = end = block.rfind(b"\n") + 1
    quotes = block.count(b'"', 0, end) if b'"' in block else 0
    while quotes % 2:
        previous = block.rfind(b"\n", 0, block.rfind(b'"', 0, end)) + 1
        if last - previous > MAX_CELL_BYTES:
            return last  # no cell is that long, so the odd quote is part of a text, as in 12" pizza
        quotes -= block.count(b'"', previous, end)
        end = previous
    return end
