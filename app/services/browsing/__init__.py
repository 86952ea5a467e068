"""Listing, sorting and counting the images that pass a filter."""
