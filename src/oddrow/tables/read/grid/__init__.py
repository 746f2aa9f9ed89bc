"""Finds the table in a grid of cells, as a text file or a sheet has it: the header, and the rows that are records."""
