"""Rows beneath the people, each drawn given its person and the rows before it."""
