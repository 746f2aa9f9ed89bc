"""Moved to ``identity``."""

from oddrow.columns.identity import entity_keys

__all__ = ["entity_keys"]
