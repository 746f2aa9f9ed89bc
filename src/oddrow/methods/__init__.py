"""The ways to score rows."""
