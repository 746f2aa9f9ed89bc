"""Working data that is kept on disk rather than in memory."""

import contextlib
import tempfile
from collections.abc import Iterator

from oddrow.errors import OddrowError


class ScratchFile:
    """A temporary file that has no name, and so cannot outlive the process."""

    def __init__(self, content: str) -> None:
        self._content, self.size = content, 0
        with self._explaining():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def append(self, data: memoryview) -> tuple[int, int]:
        """Returns the arguments with which ``read`` gives the data back."""
        with self._explaining():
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

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OddrowError(
                f"cannot keep {self._content} in the temporary folder: {error.strerror}; free some room, or set TMPDIR"
            ) from error
