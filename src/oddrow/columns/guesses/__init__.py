"""The guess at one column's role. Its cells decide, and its name is only a hint."""
