"""Everything that computes: logs in, explained forecasts out."""
