"""Uploading, reading, editing and deleting images, and finding duplicates."""
