"""What makes finished cases slow, dear or lost."""
