"""From bytes to a table of cells, and from tables back to files."""
