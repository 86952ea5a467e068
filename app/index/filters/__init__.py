"""Filters: their clauses, parsing them, and testing images against them."""
