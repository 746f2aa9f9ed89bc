"""Writing a file so that it appears whole or not at all, and never in place of an input."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from oddrow.errors import OddrowError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Raise now, before any work, if ``path`` cannot be written or is one of ``inputs`` under any name."""
    target = Path(path).expanduser()
    with _explaining(path):
        if target.is_dir():
            raise OddrowError(f"cannot write {path}: it is a folder; give a file name")
        if not target.resolve().parent.is_dir():
            raise OddrowError(f"cannot write {path}: there is no folder {target.parent}; create it first")
        if target.exists() and any(Path(source).exists() and target.samefile(source) for source in inputs):
            raise OddrowError(f"cannot write {path}: it is an input; choose another name")
        needed = [target] if target.exists() else [target.resolve().parent]
        if not all(os.access(place, os.W_OK) for place in needed):
            raise OddrowError(f"cannot write {path}: permission denied; choose another place")


@contextlib.contextmanager
def replacing(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Give a temporary path of the same name, which becomes ``path`` only if the block ends without an exception."""
    check_output(path, inputs)
    target = Path(path).expanduser()
    with _explaining(path):
        if target.exists() and not target.is_file():  # a pipe or a device, which must not be replaced
            yield target
            return
        name, target = target.name, target.resolve()
        folder = target.parent / f".oddrow-{secrets.token_hex(8)}"
        # On Windows a file made in a private folder stays private when it is moved out.
        folder.mkdir(0o777 if os.name == "nt" else 0o700)
        try:
            yield (draft := folder / name)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def _explaining(path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OddrowError(f"cannot write {path}: {error.strerror or error}; nothing was changed") from error
