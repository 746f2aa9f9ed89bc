"""Cells as people write them: numbers, times and words."""
