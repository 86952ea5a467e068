"""API keys, and signing in to the web page with one."""
