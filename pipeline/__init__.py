"""Everything that computes: logs in, explained forecasts out."""

FORMAT = 2
"""The version of every stored folder: logs, models and forecasts."""
