"""The database, which is the source of truth, and the stored files. No other package writes SQL."""
