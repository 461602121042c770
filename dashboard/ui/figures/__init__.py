"""Pure functions: data in, a chart out."""
