"""Creating, describing, re-embedding and deleting collections."""
