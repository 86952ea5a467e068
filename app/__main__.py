"""`python -m likelens.app` is the `likelens` command."""

from likelens.app.cli.main import main

main()
