"""Arrays and pixels. Nothing here knows HTTP, SQL or settings."""
