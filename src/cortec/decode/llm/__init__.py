"""Pools of rows that come from outside: from a frozen language model, or from a file.

The model is shown the public schema and counts derived from the release. It sees no record.
"""
