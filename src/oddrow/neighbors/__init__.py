"""The one exact neighbour search. Identical rows collapse into *locations*, and an index finds those near a query."""
