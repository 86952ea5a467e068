"""The `likelens eval` commands."""
