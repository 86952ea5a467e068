"""Experiments that measure the core on labelled data."""
