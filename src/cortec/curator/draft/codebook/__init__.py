"""Drafting a schema from public metadata. No row is read."""
