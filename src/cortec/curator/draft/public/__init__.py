"""Drafting a schema from a table that is not private, and so may be read freely."""
