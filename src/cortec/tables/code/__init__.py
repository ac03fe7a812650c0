"""Coding cells to the schema's bins."""
