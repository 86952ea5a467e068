"""All SQL of the service, by domain. Callers open the connection and the transaction."""
