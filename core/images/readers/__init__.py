"""A reader for each picture format, and the table that chooses one by a file's content."""
