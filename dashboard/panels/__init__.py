"""The parts of pages: each takes a Scene and returns what is shown."""
