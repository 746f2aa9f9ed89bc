"""What the separators, quotes and line ends of delimited text tell before it is split."""

import re

import numpy as np

from oddrow.tables.limits import MAX_CELL_BYTES


def count(block: bytes | memoryview, character: str) -> int:
    data, step = np.frombuffer(block, np.uint8), 2**18  # a step stays in the processor's cache
    return sum(
        int(np.count_nonzero(data[start : start + step] == ord(character))) for start in range(0, len(data), step)
    )


def is_bare(block: bytes) -> bool:
    """Whether each line is one row, spelled as it would be written again: no quote, and no stray carriage return."""
    return b'"' not in block and (b"\r" not in block or block.count(b"\r\n") == count(block, "\r"))


def is_mostly_empty(block: bytes | memoryview, width: int) -> bool:
    """Polars pads empty lines to full width, so a flood of them would take far more memory than the file does."""
    return count(block, "\n") * width > 2 * len(block)


def has_long_line(block: bytes) -> bool:
    """Whether some line may be long enough for a cell that is over the limit."""
    half = MAX_CELL_BYTES // 2
    return any(block.find(b"\n", start, start + half) < 0 for start in range(0, len(block) - half, half))


def field_counts(block: bytes, separator: str) -> np.ndarray:
    """The number of fields in each row."""
    marks = block.translate(None, bytes(set(range(256)) - {*separator.encode(), *b'"\n'}))
    marks = re.sub(rb'"[^"]*"', b"", marks.replace(b'""', b"")) + (b"\n" if block[-1:] not in b"\n" else b"")
    return np.diff(np.flatnonzero(np.frombuffer(marks, np.uint8) == ord("\n")), prepend=-1)
