"""Drafting a schema from metadata: names, labels, codes and ranges."""
