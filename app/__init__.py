"""The service around the core: storage, jobs, REST API and command line."""
