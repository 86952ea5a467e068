"""The table of distance measures."""
