"""Data that arrives by itself: connecting a source, pulling it, and watching over it."""
