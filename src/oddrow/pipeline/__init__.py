"""The one route from a table to its result: fit, score, cut and summarise."""
