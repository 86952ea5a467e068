"""The back end that calls the services in this process."""
