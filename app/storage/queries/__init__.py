"""All SQL of the service, one module for each domain. Callers open the connection and the transaction."""
