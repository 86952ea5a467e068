"""Pruning, statistics and readiness of a running service."""
