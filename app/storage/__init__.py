"""The database, which is the truth, and the files beside it."""
