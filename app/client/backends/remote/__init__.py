"""The back end that calls a server's REST API."""
