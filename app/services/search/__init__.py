"""Searches, their pages and cursors, and feedback."""
