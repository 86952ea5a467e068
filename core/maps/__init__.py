"""A map of a collection: where each image lies, the groups of like images, and their names."""
