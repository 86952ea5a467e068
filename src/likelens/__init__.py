"""Image search that learns what its users mean by "similar"."""
