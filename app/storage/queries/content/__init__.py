"""Images, what is stored of them, the folders that they come from, and the log of their changes."""
