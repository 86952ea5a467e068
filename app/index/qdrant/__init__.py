"""The index whose shortlist comes from Qdrant."""
