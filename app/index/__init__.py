"""The searchable copy of each collection: a cache that follows the database."""
