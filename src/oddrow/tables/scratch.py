"""Working data that is kept on disk rather than in memory."""

import contextlib
import functools
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

from oddrow.errors import OddrowError


class ScratchFile:
    """A temporary file that has no name, and so cannot outlive the process."""

    def __init__(self, content: str) -> None:
        self._content, self.size = content, 0
        with _explaining(self._content):
            self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def append(self, data: memoryview) -> tuple[int, int]:
        """Returns the arguments with which ``read`` gives the data back."""
        with _explaining(self._content):
            self._file.seek(start := self.size)
            self.size += self._file.write(data)
            self._file.flush()
        return start, data.nbytes

    def read(self, start: int, n_bytes: int) -> bytes:
        self._file.seek(start)
        return self._file.read(n_bytes)

    def close(self) -> None:
        with contextlib.suppress(OSError):  # what a full disk refused is no longer wanted
            self._file.close()


class ScratchFolder:
    """Private copies of pipes and downloads, since a table is read more than once. They last as long as this does."""

    @functools.cached_property
    def _path(self) -> str:
        weakref.finalize(self, shutil.rmtree, path := tempfile.mkdtemp(prefix="oddrow-"), ignore_errors=True)
        return path

    def copy(self, name: str, chunks: Iterable[bytes]) -> Path:
        with _explaining(name):
            handle, path = tempfile.mkstemp(Path(name).suffix[:10], dir=self._path)
        with open(handle, "wb") as file:  # noqa: PTH123
            for chunk in chunks:
                with _explaining(name):
                    file.write(chunk)
                    file.flush()
        return Path(path)


@contextlib.contextmanager
def _explaining(content: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OddrowError(
            f"cannot keep {content} in the temporary folder: {error.strerror}; free some room, or set TMPDIR"
        ) from error
