"""Who is asking, and whether they may: the guard, its rules, and signing in."""
