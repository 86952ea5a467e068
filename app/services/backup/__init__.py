"""Exporting an installation to an archive, and restoring one."""
