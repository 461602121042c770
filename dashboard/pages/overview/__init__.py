"""The Overview and its report."""
