"""What an import has to do: listing a folder, and telling new, changed, moved and removed files apart."""
