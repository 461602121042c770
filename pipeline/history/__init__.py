"""What was forecast for each case, what happened, and whether acting helped."""
