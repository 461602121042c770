"""Time and memory of whole processes and of pages, beside their baselines."""
