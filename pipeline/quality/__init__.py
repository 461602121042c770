"""How far forecasts can be trusted: backtests, baselines, leak checks and drift."""
