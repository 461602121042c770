"""Questions asked of results: which cases, what changed, what if."""
