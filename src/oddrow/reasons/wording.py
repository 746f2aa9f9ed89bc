"""The phrases that every method's reasons are made of."""

import math

from oddrow.columns.column import Column

MOST_CLAUSES = 3
LEAST_SHARE = 0.3  # of the first clause's contribution, for another to be worth reading


def usual_range(column: Column, low: float, high: float) -> str:
    """Such as "2.90 to 7.40", or one value where both ends read the same."""
    first, last = column.format(low), column.format(high)
    return first if first == last else f"{first} to {last}"


def emptiness(column: Column, value: float, cell: str) -> str:
    """The clause for a cell that is oddly empty, or oddly filled."""
    return f"{column.name} is empty; it is usually filled" if math.isnan(value) else f"{cell}; it is usually empty"


def in_combination(cells: list[str], n_columns: int) -> str:
    """The clause for cells that are each ordinary by themselves."""
    if n_columns == 1:  # there are no other values to be unusual beside
        return f"{cells[0]} has few values near it"
    return f"{' with '.join(cells)} is unusual beside the row's other values"


def sentence(clauses: list[str]) -> str:
    return ". Also ".join(clauses) or "nothing stands out"
