"""A file's scores, kept on disk so that its k-th highest is found exactly in bounded memory."""

import numpy as np

from oddrow.tables.scratch import ScratchFile

_CHUNK_ROWS = 2**20
_DIGIT_BITS = 16
_SIGN = np.uint64(1 << 63)


class ScoreSpool:
    """Eight bytes a row."""

    def __init__(self) -> None:
        self.n_rows = 0
        self._file = ScratchFile("the scores")

    def append(self, scores: np.ndarray) -> None:
        self._file.append(np.ascontiguousarray(scores, np.float64).data)
        self.n_rows += len(scores)

    def read(self, start: int, count: int) -> np.ndarray:
        return np.frombuffer(self._file.read(8 * start, 8 * count), np.float64)

    def highest(self, rank: int) -> tuple[float, int]:
        """The ``rank``-th highest score, counted from 1, and how many rows score at least that.

        Each pass counts the next 16 bits of the scores that share the bits settled so far.
        """
        prefix = above = equal = 0
        for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
            counts = np.zeros(2**_DIGIT_BITS, np.int64)
            for start in range(0, self.n_rows, _CHUNK_ROWS):
                keys = _ordered_bits(self.read(start, _CHUNK_ROWS)) >> shift
                digits = keys[keys >> _DIGIT_BITS == prefix] & (len(counts) - 1)
                counts += np.bincount(digits.view(np.int64), minlength=len(counts))
            at_least = above + np.cumsum(counts[::-1])[::-1]
            digit = int(np.flatnonzero(at_least >= rank)[-1])
            prefix, equal = prefix << _DIGIT_BITS | digit, int(counts[digit])
            above = int(at_least[digit]) - equal
        key = np.uint64(prefix)
        return float((key ^ _SIGN if key & _SIGN else ~key).view(np.float64)), above + equal

    def close(self) -> None:
        self._file.close()


def _ordered_bits(scores: np.ndarray) -> np.ndarray:
    """Unsigned integers in the same order as the scores."""
    bits = (scores + 0.0).view(np.uint64)  # adding zero turns -0.0 into 0.0
    return np.where(scores < 0, ~bits, bits | _SIGN)
