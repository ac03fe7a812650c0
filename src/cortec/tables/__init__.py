"""Reading and writing tables of rows, and coding their values to bins."""
