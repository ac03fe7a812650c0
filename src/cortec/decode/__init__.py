"""Rows from a release. Nothing here can reach a real record."""
