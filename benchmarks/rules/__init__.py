"""How well the default detector finds rows that break a table's own rules."""
