"""Feature extraction: from pixels to vectors made of named groups."""
