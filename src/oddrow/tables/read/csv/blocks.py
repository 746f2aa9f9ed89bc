"""A text file, packed or not, as blocks of UTF-8 that each end at the end of a row."""

import bz2
import codecs
import contextlib
import gzip
import importlib
import io
import itertools
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from oddrow.errors import OddrowError
from oddrow.tables.read.source import reading
from oddrow.tables.sizes import MAX_CELL_BYTES, MAX_LINE_BYTES, oversized
from oddrow.text.escaping import quoted

BLOCK_BYTES = 8 * 2**20
_ZSTD_START = b"\x28\xb5\x2f\xfd"
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", b"\xfe\xff": "utf-16"}
# The detector's names are the web's, where these stand for what Python knows by others.
_CODECS = {"gbk": "gb18030", "shift_jis": "cp932", "euc-kr": "cp949", "big5": "cp950", "windows-874": "cp874"}
_DETECTED_LINES = 200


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
        self._unpack = next((opener for starts, opener in _UNPACKERS.items() if self._magic.startswith(starts)), None)
        with self._opened() as (_, stream):
            self.start = stream.read(1000)
        self.marked = next((name for mark, name in _MARKS.items() if self.start.startswith(mark)), None)
        try:
            "".encode(encoding or "utf-8")  # unlike a lookup, this refuses codecs that are not for text
        except LookupError:
            raise OddrowError(f"{quoted(encoding)} is not an encoding; try utf-8, cp1252 or utf-16") from None
        self.encoding = codecs.lookup(encoding).name if encoding else self.marked
        self.notes: list[str] = []
        self.is_verbatim = not self._unpack  # whether the blocks so far were the file's own bytes
        self.share_read = 0.0  # of the file on disk, by the end of the latest chunk

    def chunks(self, size: int | None = None) -> Iterator[bytes]:
        """The text in UTF-8. Most chunks end at the end of a line."""
        size, decoder, mark = size or BLOCK_BYTES, None, codecs.BOM_UTF8
        with self._opened() as (file, stream):
            while chunk := stream.read(size) + stream.readline(size):
                is_last = not stream.peek(1)
                self.share_read = 1.0 if is_last else min(0.999, file.tell() / self.path.stat().st_size)
                if not self.encoding and not chunk.isascii():
                    self._detect_encoding(chunk)
                if self.encoding not in (None, "utf-8"):
                    decoder, self.is_verbatim = decoder or codecs.getincrementaldecoder(self.encoding)(), False
                    with self.decoding():
                        chunk = decoder.decode(chunk, is_last).encode()
                if b"\n" not in chunk and b"\r" in chunk[:-1]:
                    chunk, self.is_verbatim = chunk.replace(b"\r", b"\n"), False
                yield chunk.removeprefix(mark)
                mark = b""

    def blocks(self, size: int | None = None, continuation: tuple[bytes, ...] = ()) -> Iterator[bytes]:
        """No block but the first starts with a ``continuation``."""
        pending = b""
        for chunk in self.chunks(size):
            pending += chunk
            if end := len(pending) if self.share_read == 1 else _last_row_end(pending, continuation):
                block, pending = pending[:end], pending[end:]
                yield block
            elif len(pending) > MAX_LINE_BYTES:
                raise oversized(f"a line of {self.name}")

    def _detect_encoding(self, chunk: bytes) -> None:
        import chardetng_py

        lines = itertools.islice((line for line in io.BytesIO(chunk) if not line.isascii()), _DETECTED_LINES)
        # Without the hint of a Western country, the £ of a British statement is taken for the Polish Ł.
        found = chardetng_py.detect(b"".join(lines), allow_utf8=True, tld=b"uk").lower()
        self.encoding = _CODECS.get(found, found)
        if found != "utf-8":
            self.notes.append(f"read as {found}; if letters look wrong, name its encoding with --encoding")

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[IO[bytes], Any]]:
        """The file on disk, and its unpacked content."""
        errors = [zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError]
        errors += [_zstd().ZstdError] if self._magic.startswith(_ZSTD_START) else []
        with reading(self.name, "text", *errors), self.path.open("rb") as file:
            yield file, self._unpack(file) if self._unpack else file

    @contextlib.contextmanager
    def decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise self.not_text() from None

    def not_text(self) -> OddrowError:
        return OddrowError(
            f"{self.name} is not text in {self.encoding or 'utf-8'}; if it is a table, "
            "name its encoding with --encoding (such as utf-16, cp1251 or shift_jis)"
        )


def _last_row_end(block: bytes, continuation: tuple[bytes, ...]) -> int:
    """The place after the last line end that is outside quotes, or 0."""
    last = end = block.rfind(b"\n") + 1
    quotes = block.count(b'"', 0, end) if b'"' in block else 0
    while end and (quotes % 2 or (continuation and (end == last or block.startswith(continuation, end)))):
        previous = block.rfind(b"\n", 0, end - 1) + 1
        if last - previous > MAX_CELL_BYTES:
            return last  # no cell is that long, so the odd quote is part of a text, as in 12" pizza
        quotes -= block.count(b'"', previous, end)
        end = previous
    return end
