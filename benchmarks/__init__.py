"""Accuracy, speed and memory, measured beside their baselines."""
