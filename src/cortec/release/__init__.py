"""The release file: its model, its budget check, and what is derived on reading it."""
