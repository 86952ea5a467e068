"""Queries over a whole installation: for export, restore and check."""
