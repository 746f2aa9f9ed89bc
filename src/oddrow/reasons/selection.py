"""Chooses which of a row's reasons are worth reading."""

from collections.abc import Callable, Iterable

import numpy as np

from oddrow.reasons.record import Reason

_MOST_REASONS = 3  # a line with more is not read to its end
_CANDIDATES = 2 * _MOST_REASONS  # some only repeat another
_LEAST_SHARE = 0.3  # of the leading column's blame; a column with less did not put the row where it is


def select_reasons(
    blame: np.ndarray, sources: np.ndarray, reason: Callable[[int, int], Reason]
) -> tuple[np.ndarray, list[tuple[Reason, ...]]]:
    """For each row, the column most to blame and the reasons. ``reason`` words the cell in a row and column."""
    leading = _leading_columns(blame, sources)
    return leading[:, 0], [
        _condensed(reason(row, index) for index in indexes if index >= 0 and blame.item(row, index) > 0)
        for row, indexes in enumerate(leading.tolist())
    ]


def _leading_columns(blame: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """For each row, the columns of the values that are most to blame, and -1 in place of a minor one.

    The first belongs to the table's column with most blame, counting the columns derived from it.
    """
    top = summed_by(sources, blame, sources.max() + 1).argmax(axis=1, keepdims=True)
    first = np.where(sources == top, blame, -np.inf).argmax(axis=1, keepdims=True)
    ranking = -blame
    np.put_along_axis(ranking, first, -np.inf, axis=1)
    columns = np.argsort(ranking, axis=1, kind="stable")[:, :_CANDIDATES]
    amounts = np.take_along_axis(blame, columns, axis=1)
    columns[:, 1:][amounts[:, 1:] <= _LEAST_SHARE * amounts[:, :1]] = -1
    return columns


def summed_by(owners: np.ndarray, parts: np.ndarray, n_columns: int) -> np.ndarray:
    """Add up each row's parts, given the column that each belongs to."""
    n_rows = len(parts)
    cells = np.arange(n_rows)[:, None] * n_columns + owners
    return np.bincount(cells.ravel(), parts.ravel(), n_rows * n_columns).reshape(n_rows, n_columns)


def _condensed(candidates: Iterable[Reason]) -> tuple[Reason, ...]:
    """The first few reasons that say different things. Cells that are odd only together become one reason."""
    kept: dict[object, Reason] = {}
    leads_alone = False
    for reason in candidates:
        is_alone = reason.kind != "combination"
        leads_alone = leads_alone if kept else is_alone
        if is_alone or not leads_alone:  # after a cell that is odd by itself, an ordinary one is not worth reading
            kept.setdefault(_subject(reason), reason)
        if len(kept) == _MOST_REASONS:
            break
    if leads_alone or not kept:
        return tuple(kept.values())
    together = [reason for reason in kept.values() if reason.kind == "combination"]
    cells = tuple(reason.cells[0] for reason in together)
    usual = tuple(end for reason in together for end in reason.usual)
    return Reason("combination", cells, (), usual), *(
        reason for reason in kept.values() if reason.kind != "combination"
    )


def _subject(reason: Reason) -> object:
    """Equal for reasons that would say the same thing, such as one amount in two columns."""
    value = reason.cells[0].value
    if reason.kind == "out_of_range" and isinstance(value, float) and (value % 1 or abs(value) >= 100):
        return value  # two small whole numbers may agree by chance
    return reason.kind, reason.columns
