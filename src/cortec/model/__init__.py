"""From noisy tables to one distribution. Nothing here can reach a real record."""
