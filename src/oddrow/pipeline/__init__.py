"""The one route from a table to its results: survey, fit on a sample, score in batches, cut, summarise."""
