"""Checking the database, the stored files and the indexes against each other, and repairing them."""
