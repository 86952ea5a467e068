"""Local features: finding the very same thing inside another picture, and where it is."""
