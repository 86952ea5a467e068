"""Distances boosted from labelled pairs."""
