"""The ways in which the default method looks at a row. Each stands alone."""
