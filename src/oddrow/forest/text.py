"""Moved; delete this file once nothing imports it."""

from oddrow.forest.conditions import ForestText, RowPath

__all__ = ["ForestText", "RowPath"]
