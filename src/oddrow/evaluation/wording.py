"""Moved; delete this file once nothing imports it."""

from oddrow.evaluation.description import describe, outlook
from oddrow.text.formats import percent, score_text, typable

__all__ = ["describe", "outlook", "percent", "score_text", "typable"]
