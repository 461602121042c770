"""The SLA clock: when it runs, and what it has counted."""
