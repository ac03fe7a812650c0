"""Public knowledge about a table: its columns, bins, bands and rules."""
