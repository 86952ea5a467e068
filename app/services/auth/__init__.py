"""API keys, and the sign-in tickets that carry them."""
