"""Stored image files, and the folders and buckets from which images are read in place."""
