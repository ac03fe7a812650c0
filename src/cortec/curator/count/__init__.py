"""Exact tables of counts: the only contact that a release has with the real rows."""
