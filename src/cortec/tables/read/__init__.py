"""Reading files, frames and databases as batches of cells."""
