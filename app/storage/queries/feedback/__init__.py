"""Searches and marks, and the lenses and tags that learn from them."""
