"""Uploading, reading, editing and deleting images."""
