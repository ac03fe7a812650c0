"""Writing rows in the schema's types."""
