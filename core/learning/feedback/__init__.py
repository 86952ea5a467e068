"""Learning a ranking from the marks of one search."""
