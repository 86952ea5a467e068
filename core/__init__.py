"""The algorithms, on arrays and pixels. Nothing here knows HTTP, SQL or settings."""
