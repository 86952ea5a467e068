"""The space that searches work in, fitted to a collection without any marks."""
