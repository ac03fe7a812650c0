"""The public functions of a row's bins that a vector sum can add up, each held as data."""
