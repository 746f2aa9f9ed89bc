"""The result of a query as a table."""
