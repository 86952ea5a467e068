"""Approximate and exact retrieval: finding the best rows without scoring them all."""
