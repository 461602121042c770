"""What a column means: its role, and the times or numbers that it holds."""
