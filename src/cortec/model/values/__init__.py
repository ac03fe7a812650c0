"""Stage 4: a value inside each bin."""
