"""All that reads the private table in order to spend budget on it."""
