"""Routes of a few lines each, over the services."""
