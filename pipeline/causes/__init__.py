"""What makes finished cases slow, dear or lost. docs/causes.md explains the method."""
