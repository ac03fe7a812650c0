"""Drawing the rows of child tables, each conditioned on its parent and its earlier rows."""
