"""API keys, and the sign-in tickets that stand in for them."""
