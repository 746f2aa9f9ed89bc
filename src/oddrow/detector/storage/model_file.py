"""The model file: one fitted detector as arrays and a versioned JSON manifest."""

import os
import zipfile
from pathlib import Path

from oddrow.detector.fitted import FittedDetector
from oddrow.detector.storage.archive import ArchiveReader, build, write_archive
from oddrow.detector.storage.upgrades import UPGRADES
from oddrow.errors import OddrowError
from oddrow.methods.registry import METHODS
from oddrow.tables.write.atomic import replacing
from oddrow.version import VERSION

FORMAT = len(UPGRADES) + 1
_KIND = "oddrow model"


class _NewerFormatError(OddrowError):
    pass


def save_model(detector: FittedDetector, path: str | os.PathLike[str], inputs: tuple[Path, ...] = ()) -> None:
    """Write the file whole or not at all, and never over one of ``inputs``."""
    with replacing(path, inputs) as temporary, temporary.open("wb") as file:
        write_archive(file, {"kind": _KIND, "format": FORMAT, "written_by": VERSION}, detector)


def load_model(path: str | os.PathLike[str]) -> FittedDetector:
    """Read a model file. Nothing in it is run, and every shape and index is checked before a kernel can see it."""
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise OddrowError(f"cannot read the model {path}: {error.strerror}") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            reader = ArchiveReader(archive, os.fstat(file.fileno()).st_size)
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


def _check_header(kind: object, version: object, path: str | os.PathLike[str]) -> None:
    if kind == _KIND and isinstance(version, int) and version > FORMAT:
        raise _NewerFormatError(
            f"{path} has format {version}, newer than the format {FORMAT} that this oddrow reads; upgrade oddrow"
        )
    if kind != _KIND or type(version) is not int or version < 1:
        raise OddrowError("its manifest names no known format")
