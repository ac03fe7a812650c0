"""Stage 1: from noisy counts to the best guess at each table."""
