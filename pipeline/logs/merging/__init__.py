"""Later exports, laid over a log or merged into it."""
