"""Finding a detail inside pictures by their region vectors."""
