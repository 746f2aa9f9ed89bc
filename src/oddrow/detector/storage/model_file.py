"""The model file: one fitted detector as arrays and a versioned JSON manifest."""

import contextlib
import io
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from oddrow.detector.fitted import FittedDetector
from oddrow.detector.storage.archive import ArchiveReader, build, write_archive
from oddrow.detector.storage.upgrades import UPGRADES
from oddrow.errors import OddrowError
from oddrow.methods.registry import METHODS
from oddrow.tables.write.atomic import replacing
from oddrow.text.credentials import without_secrets
from oddrow.version import VERSION

ModelFile = str | os.PathLike[str] | IO[bytes]
FORMAT = len(UPGRADES) + 1
_KIND = "oddrow model"


class _NewerFormatError(OddrowError):
    pass


def save_model(detector: FittedDetector, path: ModelFile, inputs: tuple[Path, ...] = ()) -> None:
    """Write the file whole or not at all, and never over one of ``inputs``. A file object is left open."""
    header = {"kind": _KIND, "format": FORMAT, "written_by": VERSION}
    if isinstance(path, str | os.PathLike):
        with replacing(path, inputs) as temporary, temporary.open("wb") as file:
            write_archive(file, header, detector)
        return
    write_archive(content := io.BytesIO(), header, detector)  # the same bytes, whether or not the file can seek
    with _binary("write", path, "wb"):
        path.write(content.getvalue())


def load_model(source: ModelFile) -> FittedDetector:
    """Read a model file. Nothing in it is run, and every shape and index is checked before a kernel can see it."""
    path = _name(source)
    with _binary("read", source, "rb"):
        if isinstance(source, str | os.PathLike):
            file: IO[bytes] = Path(source).expanduser().open("rb")
        else:
            file = io.BytesIO(source.read())
    try:
        with file, zipfile.ZipFile(file) as archive:
            reader = ArchiveReader(archive, file.seek(0, os.SEEK_END))
            _check_header(reader.manifest["kind"], reader.manifest["format"], path)
            tree = reader.tree()
        for upgrade in UPGRADES[reader.manifest["format"] - 1 :]:
            tree = upgrade(tree)
        if method := METHODS.get(tree["fields"]["method"]):
            method.load()  # only a class that has been imported can be found by its tag
        return build(tree, FittedDetector)
    except _NewerFormatError:
        raise
    except Exception as error:  # zipfile, json, NumPy and the checks each have their own ways to refuse bad bytes
        cause = f" ({error})" if isinstance(error, OddrowError) else ""
        raise OddrowError(
            f"{path} is not an oddrow model, or is damaged{cause}; write one with: oddrow scan FILE --save MODEL.oddrow"
        ) from error


def _name(file: ModelFile) -> str:
    return without_secrets(str(file if isinstance(file, str | os.PathLike) else getattr(file, "name", "the file")))


@contextlib.contextmanager
def _binary(verb: str, file: ModelFile, mode: str) -> Iterator[None]:
    try:
        yield
    except (OSError, TypeError, ValueError, AttributeError) as error:
        cause = getattr(error, "strerror", None) or f"give a path, or a file that is open in mode {mode!r}"
        raise OddrowError(f"cannot {verb} the model {_name(file)}: {cause}") from None


def _check_header(kind: object, version: object, path: str) -> None:
    if kind == _KIND and isinstance(version, int) and version > FORMAT:
        raise _NewerFormatError(
            f"{path} has format {version}, newer than the format {FORMAT} that this oddrow reads; upgrade oddrow"
        )
    if kind != _KIND or type(version) is not int or version < 1:
        raise OddrowError("its manifest names no known format")
