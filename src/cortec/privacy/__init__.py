"""Mechanisms with their costs, and composition. Nothing here knows what a table is."""
