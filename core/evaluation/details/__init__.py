"""Measuring detail search on pictures with boxes."""
