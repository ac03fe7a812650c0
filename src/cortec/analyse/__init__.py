"""From a release to estimates with intervals. Nothing here reads a table."""
