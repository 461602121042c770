"""From moments to what a model reads, under names that an analyst can read."""
