"""Wording that every layer needs: escaping, plurals and number formats."""
