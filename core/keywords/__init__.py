"""Searching by keywords: the terms of a text, and the scores of matches."""
