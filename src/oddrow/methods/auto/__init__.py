"""The default method: the features it derives from a table, its fit, its scores and its reasons."""
