"""The day's list, and what has changed since the day before."""
