"""Importing folders, buckets, labels and files of vectors."""
