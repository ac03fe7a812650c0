"""Drafting a schema: from a header, a `codebook`, a `public` table or a `private` one.

The three subpackages import nothing from each other. What they share lies beside them.
"""
