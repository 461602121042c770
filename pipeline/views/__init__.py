"""Forecasts and explanations laid out as files that pages can read at once."""
