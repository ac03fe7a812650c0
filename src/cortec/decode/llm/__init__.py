"""A pool from a frozen language model, which is shown the schema and released counts alone."""
