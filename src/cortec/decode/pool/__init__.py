"""Choosing rows from a pool that came from outside: a language model, or a file."""
