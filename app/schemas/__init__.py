"""The request and response models that the REST API, the services and the Python client share."""
