"""How many cases arrive, finish and breach: the recent past, and what follows from it."""
