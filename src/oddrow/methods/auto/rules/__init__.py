"""The rules that a table's own rows follow, and how surprising it is to break one."""
