"""What the team controls, and what difference it makes."""
