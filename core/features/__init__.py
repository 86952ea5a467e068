"""From pixels to named groups of numbers."""
