"""Stage 3: rows from the tree, edited or reweighted to fit what it cannot hold."""
