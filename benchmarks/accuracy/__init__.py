"""Accuracy under the three protocols, beside the paper and its recipe."""
