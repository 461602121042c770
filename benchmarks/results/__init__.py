"""Whether Results finds an effect that is there, and no other."""
