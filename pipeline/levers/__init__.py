"""What the team controls, what difference it makes, and for whom."""
