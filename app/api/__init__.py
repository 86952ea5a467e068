"""The REST API. Only this package knows status codes."""
