"""Exploring a collection: its map, and its groups of like images."""
