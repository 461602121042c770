"""Advice against known effects: on simulations of our own, and on SimBank."""
