"""A model that an analyst's verdicts have taught, as it is stored and scored. ``feedback`` does the teaching."""
