"""The methods of `Collection`, a module for each domain."""
