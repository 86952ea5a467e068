"""Exporting a tag, a search or a filter, as a table or as a folder for each class. Backups are in `backup`."""
