"""Rules on the forecasts, checked after each run, and the digests that tell people of new matches."""
