"""The routes: thin wrappers over the services. Their docstrings appear in the OpenAPI document."""
