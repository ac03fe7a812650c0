"""Drafting a schema: from a header alone, from a public table, or privately at a price."""
