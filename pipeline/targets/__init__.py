"""The moments that models learn from, and their outcomes."""
