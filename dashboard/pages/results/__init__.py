"""Results: how the forecasts turned out, and whether acting on them helped."""
