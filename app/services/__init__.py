"""What the service does. The command line, the API and the worker all call these."""
