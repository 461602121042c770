"""The types and the arithmetic that every other folder builds on."""
